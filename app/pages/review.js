// The review page: a question or a person at a time, as faces to tick and answer for.

import { byId, element, get, notify, post } from "./base.js";
import { Player } from "./player.js";
import { askNames, choose, confirmMerge, counted, length, personButton, playFrom, tile } from "./review_parts.js";

const PAGE_TILES = 120;
const SLOW_CLICK_MS = 1000;
const [QUESTIONS, NOT_FACES] = [Symbol("questions"), Symbol("not faces")];
const player = new Player(byId("player"));
const skipped = new Set();

let state; // As `_state` in app/review/page.py gives it.
let viewed = QUESTIONS; // Or a person's `who`.
let view; // What is on the page: { tracks, name, question, person }.
let ticked = new Set();
let [shownTiles, lastPicked] = [PAGE_TILES, null];
let numbered = []; // The names on the keys 1 to 9. They keep their keys as screen times change.

const isName = (who) => typeof who === "string";
const keyOf = (question) => `${state.video} ${question.suggestion} ${question.tracks[0]}`;
// The lines nearest to these faces in which the suggested name is spoken.
const callsOf = ({ tracks, suggestion }) => {
  const gap = (time) => Math.min(...tracks.map((id) => Math.abs(state.tracks[id].start - time)));
  const calls = state.calls.filter(([name]) => name === suggestion).sort((a, b) => gap(a[1]) - gap(b[1]));
  return calls.length ? ` The name is spoken: ${calls.slice(0, 3).map((call) => `“${call[2]}”`).join(" ")}` : "";
};
const openQuestions = () => state.questions.filter((question) => !skipped.has(keyOf(question)));
const personCalled = (who) => state.people.find((person) => person.who === who);
const picks = () => [...byId("tiles").querySelectorAll(".pick")];
const focused = () => Number((document.activeElement.closest(".pick") ?? picks()[0])?.dataset.track);
/** With nothing ticked, an answer about an unnamed person is about all of them. */
const chosen = () => (ticked.size || !view.person || view.name ? [...ticked] : view.tracks);

// Drawing

function places() {
  const seen = state.people.filter((person) => person.tracks.length);
  const others = { who: NOT_FACES, title: "Not faces", mark: "–", note: String(state.notFaces.length) };
  return [
    ["", [{ who: QUESTIONS, title: "Questions", mark: "?", note: String(openQuestions().length) }]],
    ["Cast", seen.filter((person) => isName(person.who))],
    ["Unnamed", seen.filter((person) => !isName(person.who) && !person.extra)],
    ["Extras", seen.filter((person) => !isName(person.who) && person.extra)],
    ["Never seen", state.people.filter((p) => !p.tracks.length).map((p) => ({ ...p, note: counted(p.lines, "line") }))],
    ["Set aside", state.notFaces.length ? [others] : []],
  ];
}

function drawFrame() {
  const rows = places().flatMap(([heading, people]) => [
    ...(heading && people.length ? [element("p", { className: "kicker" }, heading)] : []),
    ...people.map((person) => {
      const button = personButton(state, person, () => show(person.who));
      return Object.assign(button, { ariaCurrent: person.who === viewed });
    }),
  ]);
  byId("people").replaceChildren(...rows);

  const seconds = (people) => people.reduce((sum, person) => sum + person.seconds, 0);
  const share = seconds(state.people.filter((person) => isName(person.who))) / (seconds(state.people) || 1);
  const saved = state.corrections ? ` · ${counted(state.corrections, "correction")} saved` : "";
  byId("progress").querySelector("p").textContent = `${Math.floor(100 * share)}% of screen time has a name${saved}`;
  byId("progress").querySelector("i").style.width = `${100 * share}%`;
  Object.assign(byId("undo"), { disabled: !state.lastDone, title: state.lastDone ?? "" });
  Object.assign(byId("videos"), { hidden: byId("videos").length < 2, value: state.video });
  byId("better").hidden = viewed !== QUESTIONS || !(state.better?.gain > (view.question?.gain_s ?? 0));
  byId("better").firstChild.textContent = `More to gain in ${state.better?.title}`;

  const names = state.people.map((person) => person.who).filter(isName);
  const fresh = names.filter((name) => !numbered.includes(name));
  numbered = [...numbered.map((name) => (names.includes(name) ? name : fresh.shift())), ...fresh].filter(Boolean).slice(0, 9);
  const chips = numbered.map((name, index) => {
    const chip = personButton(state, personCalled(name), null, element("kbd", {}, index + 1));
    chip.dataset.key = index + 1;
    return chip;
  });
  byId("choices").replaceChildren(...chips);
}

/** The heading, the line under it, and the view. */
function describe() {
  if (viewed === NOT_FACES) {
    return ["Not faces", "These are left out of every table. Name one to bring it back.", { tracks: state.notFaces }];
  }
  if (viewed === QUESTIONS) {
    const [question] = openQuestions();
    if (!question) {
      const more = skipped.size ? "Press Q for those that you skipped, or choose" : "Choose";
      return ["No questions are left", `${more} a person to look through their faces.`, { tracks: [] }];
    }
    const { tracks, maybe, suggestion } = question;
    const these = tracks.length > 1 ? "Are these" : "Is this";
    const hint = (tracks.length > 1 ? " Click off any that are someone else." : "") + (maybe.length ? " Tick any of the others that are them too." : "");
    return [
      suggestion ? `${these} ${personCalled(suggestion)?.title ?? suggestion}?` : "Who is this?",
      `Your answer settles ${length(question.covered_s)} of screen time.${hint}${callsOf(question)}`,
      { tracks: [...tracks, ...maybe], name: suggestion, question },
    ];
  }
  const person = personCalled(viewed);
  const sureness = (id) => (state.tracks[id].checked ? 2 : (state.tracks[id].confidence ?? 0));
  const tracks = person.tracks.toSorted((a, b) => sureness(a) - sureness(b));
  const name = isName(viewed) ? viewed : null;
  const about = !tracks.length
    ? `${counted(person.lines, "line")}, but no face. If they are among the unnamed, merge them.`
    : `${length(person.seconds)} on screen in ${counted(tracks.length, "track")}` +
      (name ? ", the least sure first. Tick faces to answer for them." : ". Answer for all of them, or tick some.");
  return [person.title, about, { tracks, name, person }];
}

function show(who) {
  viewed = who === QUESTIONS || (who === NOT_FACES ? state.notFaces.length : personCalled(who)) ? who : QUESTIONS;
  [byId("topic").textContent, byId("about").textContent, view] = describe();
  ticked = new Set(view.question?.tracks);
  [shownTiles, lastPicked] = [PAGE_TILES, null];
  byId("work").hidden = false; // Until now, its buttons had nothing to answer for.
  drawFrame();
  drawTiles();
}

function drawTiles(focusAt = 0) {
  const tiles = view.tracks
    .slice(0, shownTiles)
    .map((id) => tile(state, id, { onPick: (event) => pick(id, event.shiftKey), onPlay: () => play(id) }));
  const left = view.tracks.length - shownTiles;
  const more = () => drawTiles((shownTiles += 2 * PAGE_TILES) - 2 * PAGE_TILES);
  byId("tiles").replaceChildren(...tiles, left > 0 ? element("button", { onclick: more }, `${left} more`) : "");
  byId("tiles").classList.toggle("few", Boolean(view.question));
  picks()[focusAt]?.focus({ preventScroll: true });
  drawAnswers();
}

function drawAnswers() {
  for (const each of picks()) each.ariaPressed = ticked.has(Number(each.dataset.track));
  const { name, person, question, tracks } = view;
  const any = tracks.length > 0;
  const offered = { y: name && any, n: name && any, a: person && any, d: person && any, r: person && (name || any), m: person, s: question };
  for (const button of document.querySelectorAll("[data-key]")) {
    const { key } = button.dataset;
    button.hidden = !(key in offered ? offered[key] : any);
    button.disabled = Boolean(button.closest("#answers")) && !chosen().length;
  }
  const [yes, no, split] = ["y", "n", "d"].map((key) => document.querySelector(`[data-key=${key}]`));
  split.disabled = !ticked.size || ticked.size === tracks.length;
  document.querySelector("[data-key=r]").firstChild.textContent = name ? "Rename " : "Name ";
  const title = personCalled(name)?.title ?? name;
  yes.firstChild.textContent = `Yes, ${title}`;
  no.firstChild.textContent = `Not ${title}`;
}

// Acting

function pick(id, range) {
  const ends = [id, range ? (lastPicked ?? id) : id].map((each) => view.tracks.indexOf(each)).sort((a, b) => a - b);
  const tick = !ticked.has(id);
  for (const each of view.tracks.slice(ends[0], ends[1] + 1)) tick ? ticked.add(each) : ticked.delete(each);
  lastPicked = id;
  drawAnswers();
}

async function play(id) {
  if (!state.playable || !state.tracks[id]) return notify("There is no video to play.");
  player.marked = id;
  await playFrom(player, state.video, state.tracks[id].start, state.tracks[id].end).catch((error) => notify(error.message));
}

/** Shows the state that a request answers with. Keys do nothing meanwhile: they would answer unseen faces. */
async function load(request, then) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = true;
  const before = state;
  try {
    state = await request();
    byId("done").textContent = "";
    player.close();
    then(before);
    document.body.dataset.corrections = state.corrections;
  } catch (error) {
    const now = before && (await get(`/state?video=${before.video}`).catch(() => before));
    if (now && (now.edition !== before.edition || now.lastStep !== before.lastStep)) (state = now), show(viewed);
    notify(before ? `This was not saved. ${error.message}` : error.message);
  } finally {
    document.body.ariaBusy = false;
  }
}

function correct(action, fields = {}, next = () => viewed) {
  const order = { do: action, edition: state.edition, ...fields };
  return load(
    () => post(`/correct?video=${state.video}`, order),
    (before) => {
      show(next());
      const changed = state.tracks.filter((track, id) => track.who !== before.tracks[id]?.who);
      const seconds = changed.reduce((sum, track) => sum + track.end - track.start, 0);
      const effect = changed.length ? ` ${counted(changed.length, "track")} changed, ${length(seconds)} in all.` : "";
      byId("done").textContent = `${state.done}.${effect}`;
    },
  );
}

function name(who) {
  const asked = who === view.name ? view.tracks : view.question?.tracks;
  const but = view.question ? asked.filter((id) => !ticked.has(id)) : [];
  correct("name", { tracks: chosen(), name: who, but });
}

function openVideo(index) {
  load(
    () => get(`/state?video=${index}`),
    () => ((numbered = []), show(QUESTIONS)),
  );
}

function step(by) {
  const all = places().flatMap(([, people]) => people.map((person) => person.who));
  show(all.at((all.indexOf(viewed) + by) % all.length));
  byId("people").querySelector("[aria-current=true]").scrollIntoView({ block: "nearest", inline: "nearest" });
}

function moveFocus(across, down) {
  const all = picks();
  const perRow = all.filter((each) => each.parentNode.offsetTop === all[0].parentNode.offsetTop).length;
  all[Math.min(Math.max(all.indexOf(document.activeElement) + across + down * perRow, 0), all.length - 1)]?.focus();
}

/** Follows a person through a rename or a merge. */
function renaming(action, heading, people, options) {
  const { who, tracks } = view.person;
  choose(state, { heading, people, scope: isName(who), ...options }, async ({ who: other, everywhere }) => {
    if (other === who) return;
    const isTaken = (name) => name !== who && name.toLowerCase() === other.toLowerCase();
    const taken = action === "rename" && [...named().map((person) => person.who), ...(await askNames(other))].find(isTaken);
    if (taken && !(await confirmMerge(who, taken))) return;
    const fields = action === "merge" ? { into: other } : { name: other };
    correct(action, { who, everywhere, ...fields }, () => state.tracks[tracks[0]]?.who ?? other);
  });
}

const named = () => state.people.filter((person) => isName(person.who));
const BUTTONS = {
  y: () => name(view.name),
  n: () => correct("not_this_person", { tracks: [...new Set([...chosen(), ...(view.question?.maybe ?? [])])], name: view.name }),
  t: () => choose(state, { heading: "Who is this?", people: named(), newName: "new name" }, ({ who }) => name(who)),
  d: () => correct("split", { tracks: chosen() }),
  x: () => correct("not_in_cast", { tracks: chosen() }),
  f: () => correct("not_a_face", { tracks: chosen() }),
  s: () => (skipped.add(keyOf(view.question)), show(QUESTIONS)),
  a: () => ((ticked = new Set(ticked.size === view.tracks.length ? [] : view.tracks)), drawAnswers()),
  r: () =>
    view.name
      ? renaming("rename", `Rename ${view.person.title}`, [], { newName: "rename", typed: view.person.title })
      : choose(state, { heading: `Who is ${view.person.title}?`, people: named(), newName: "new name" }, ({ who }) =>
          correct("name", { tracks: view.tracks, name: who }, () => state.tracks[view.tracks[0]].who),
        ),
  m: () => renaming("merge", `${view.person.title} is the same person as`, state.people.filter((p) => p !== view.person)),
};
const KEYS = {
  u: () => state.lastDone && correct("undo", { step: state.lastStep }),
  p: () => play(focused()),
  q: () => (viewed === QUESTIONS && skipped.clear(), show(QUESTIONS)),
  j: () => step(1),
  k: () => step(-1),
  v: () => state.better && openVideo(state.better.video),
  escape: () => player.close(),
  arrowleft: () => moveFocus(-1, 0),
  arrowright: () => moveFocus(1, 0),
  arrowup: () => moveFocus(0, -1),
  arrowdown: () => moveFocus(0, 1),
};

let lastClick = {};
addEventListener("click", ({ target, detail, clientX: x, clientY: y, timeStamp: at }) => {
  const key = target.closest("[data-key]")?.dataset.key;
  if (!key) return;
  // The second half of a double click, however slow, would answer a question that nobody has seen.
  const repeated = detail > 1 || (detail && at - lastClick.at < SLOW_CLICK_MS && Math.hypot(x - lastClick.x, y - lastClick.y) < 8);
  if (repeated && key !== "a") return;
  if (detail) lastClick = { at, x, y };
  (BUTTONS[key] ?? (() => name(numbered[key - 1])))();
});
addEventListener("keydown", (event) => {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  const key = modified ? (event.key === "z" ? "u" : null) : event.key.toLowerCase();
  if (!state || !key || event.target.closest("dialog, select") || (event.target.closest("video") && key.startsWith("arrow"))) return;
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (!button && !KEYS[key]) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("arrow")) return; // A held key must not answer question after question.
  if (!button) KEYS[key]();
  else if (!button.hidden) button.click();
  else if (key === "r" && view.tracks.length) BUTTONS.t(); // Or the name that follows would be taken for keys.
});
byId("undo").onclick = KEYS.u;
byId("better").onclick = KEYS.v;
byId("close").onclick = KEYS.escape;
byId("videos").onchange = ({ target }) => openVideo(target.value);
openVideo(0);
