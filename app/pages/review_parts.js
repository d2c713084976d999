// The pieces from which review.js builds its page. Users' text only ever becomes text nodes.

import { element, get } from "./base.js";

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export function clock(seconds) {
  const whole = Math.round(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const two = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export const length = (seconds) => (seconds < 59.95 ? `${seconds.toFixed(1)} s` : clock(seconds));

/** A track's best face, or `instead` where there is no picture. */
export function face(state, track, instead = "?") {
  if (!state?.tracks[track]?.pictured) return element("span", { className: "face", ariaHidden: true }, instead);
  const src = `/face/${track}?video=${state.video}&edition=${state.edition}`;
  return element("img", { className: "face", loading: "lazy", alt: "", src });
}

export function personButton(state, person, onclick, after = element("small", {}, person.note ?? length(person.seconds))) {
  const className = person.colour == null ? "" : `colour${person.colour}`;
  const portrait = face(state, person.face, person.mark ?? [...person.title][0]);
  return element("button", { type: "button", className, onclick }, portrait, element("bdi", {}, person.title), after);
}

export function tile(state, id, { onPick, onPlay }) {
  const track = state.tracks[id];
  const when = clock(track.start);
  const title = track.line ? `“${track.line}”` : "";
  const pick = element("button", { className: "pick", ariaLabel: `Face at ${when}`, title, onclick: onPick }, face(state, id));
  pick.dataset.track = id;
  const play = element("button", { tabIndex: -1, title: "Play", onclick: onPlay }, `▸ ${when}`);
  const sureness = track.confidence === null ? "" : `${Math.round(100 * track.confidence)}%`;
  const tone = track.checked ? "good" : track.confidence < 0.9 ? "warn" : "minor";
  const status = element("span", { className: tone }, track.checked ? "checked" : sureness);
  const line = element("small", { dir: "auto" }, title);
  return element("div", { className: "tile" }, pick, element("p", {}, state.playable ? play : when, status), line);
}

/** Plays a stretch of one of the review's videos. If the browser cannot play the file, the server cuts a clip. */
export async function playFrom(player, video, start, end) {
  const stretch = new URLSearchParams({ video, start, end });
  player.overlay = await get(`/overlay?${stretch}`);
  const [whole, clip] = [{ src: `/video?video=${video}` }, { src: `/clip?${stretch}`, zero: Math.max(start, 0) }];
  if (player.source?.src !== whole.src) player.open([whole, clip]);
  player.play(start, end);
}

/** The archive's names that hold this text, the likeliest first. */
export const askNames = (having) => get(`/names?${new URLSearchParams({ having })}`).catch(() => []);

export function confirmMerge(name, other) {
  const dialog = document.getElementById("confirming");
  dialog.querySelector("h3").textContent = `${other} is someone's name already. Is ${name} the same person?`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

const MOST_MATCHES = 7;

/**
 * Asks for one of `people` or, where `newName` words the offer, for any name: new, or from another video.
 * `onChosen` gets `{ who, everywhere }`.
 */
export function choose(state, { heading, people, newName, scope = false, typed = "" }, onChosen) {
  const dialog = document.getElementById("asking");
  const [form, list] = [dialog.querySelector("form"), document.getElementById("matches")];
  const input = form.elements.name;
  let [offers, current, elsewhere] = [[], 0, []];

  function finish(person) {
    dialog.close();
    onChosen({ who: person.who, everywhere: form.elements.everywhere.checked });
  }
  function offer() {
    const text = input.value.trim();
    const wanted = text.toLowerCase();
    const place = (person) => person.title.toLowerCase().indexOf(wanted);
    const others = elsewhere.filter((name) => name !== typed && !people.some((person) => person.who === name));
    const all = [...people, ...others.map((name) => ({ who: name, title: name, note: "in the archive" }))];
    const found = all.filter((person) => place(person) >= 0);
    offers = found.sort((a, b) => place(a) - place(b) || (text ? a.title.length - b.title.length : 0)).slice(0, MOST_MATCHES);
    // What was typed comes first, so that Enter never turns Ann into Anna.
    if (newName && text && !found.some((person) => person.title.toLowerCase() === wanted)) {
      offers.unshift({ who: text, title: text, mark: "+", note: newName });
    }
    list.replaceChildren(...offers.map((person) => personButton(state, person, () => finish(person))));
    move(0);
  }
  function move(to) {
    current = Math.max(Math.min(to, offers.length - 1), 0);
    [...list.children].forEach((row, index) => (row.ariaCurrent = index === current));
  }

  dialog.querySelector("h3").textContent = heading;
  document.getElementById("scope").hidden = !scope;
  form.elements.everywhere.checked = true;
  input.value = typed;
  input.oninput = async () => {
    const text = input.value;
    offer();
    const names = newName && text.trim() ? await askNames(text) : [];
    if (text === input.value && dialog.open && !current) (elsewhere = names), offer();
  };
  form.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const enter = event.key === "Enter" && !event.isComposing && event.target.tagName === "INPUT";
    if (step || enter) event.preventDefault();
    if (step) move(current + step);
    else if (enter && offers.length) finish(offers[current]);
  };
  dialog.onclick = (event) => {
    if (event.target === dialog) dialog.close(); // On the backdrop.
  };
  offer();
  dialog.showModal();
  input.select();
}
