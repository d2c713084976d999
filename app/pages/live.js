// The wall of `onscreen live`: every source side by side, the cast, and corrections.

import { byId, element, listen, mayWrite, notify, onRun, post, run } from "./base.js";
import { keyed, placeNames } from "./live_names.js";

const TONES = { running: "good", ended: "over", removed: "over", failed: "bad", reconnecting: "bad" };
const tiles = new Map();
let chosen; // The face that the dialog is about. It may have left the screen since.

const title = ({ name, person }) => name ?? `Person ${person}`;
const colour = ({ name, person }) => (name === null ? "unnamed" : `colour${person % 8}`);
const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;

function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

class Tile {
  constructor(source) {
    this.source = source;
    this.faces = [];
    this.picture = element("canvas", { width: 16, height: 9 });
    [this.boxes, this.names] = ["boxes", "names"].map((className) => element("div", { className }));
    this.frame = element("div", { className: "frame" }, this.picture, this.boxes, this.names);
    this.state = element("span");
    this.trouble = element("p", { className: "trouble" });
    this.load = element("small");
    this.lines = element("ul", { className: "lines", ariaLabel: "Latest lines" });
    const overlay = element("a", { href: `/overlay/${encodeURIComponent(source)}` }, "overlay");
    const screen = element("div", { className: "screen" }, this.frame, this.state, this.trouble);
    const heading = element("div", { className: "row" }, element("h2", {}, source), this.load, element("small", {}, overlay));
    this.element = element("section", { className: "tile panel" }, heading, screen, this.lines);
    this.element.dataset.source = source;
    this.drawn = Promise.resolve();
    new ResizeObserver(() => this.drawFaces()).observe(this.frame);
  }

  showVitals(vitals = this.vitals) {
    this.vitals = vitals;
    if (!vitals) return;
    const { detail, time_s, silent_s, delay_s, frames_shed } = vitals;
    const known = run.state === "going" || run.state === "finished";
    const state = known ? vitals.state : "not connected";
    const live = state === "running" && run.state === "going";
    const tone = known ? (TONES[state] ?? "warn") : "bad";
    Object.assign(this.state, { textContent: live ? "on air" : state, className: `state ${tone}` });
    const age = silent_s >= 1 && tone !== "over" ? `No picture for ${clock(silent_s)}.` : "";
    Object.assign(this.trouble, { textContent: `${detail} ${age}`.trim(), hidden: live || !known || !(detail || age) });
    this.element.classList.toggle("dead", !live);
    const load = [clock(time_s), live && `${Math.round(1000 * delay_s)} ms`, frames_shed && `${frames_shed} shed`];
    this.load.textContent = load.filter(Boolean).join(" · ");
  }

  // Only the latest is drawn, and its boxes only together with its picture.
  show(tile) {
    this.next = { ...tile, picture: tile.picture ?? this.next?.picture };
    this.drawn = this.drawn.then(() => this.draw()).catch(console.error);
  }

  async draw() {
    const tile = this.next;
    this.next = null;
    if (!tile) return;
    if (tile.picture) {
      const image = element("img", { src: `data:image/jpeg;base64,${tile.picture}` });
      await image.decode();
      Object.assign(this.picture, { width: image.naturalWidth, height: image.naturalHeight });
      this.picture.getContext("2d").drawImage(image, 0, 0);
      const [width, height] = tile.size_px[0] ? tile.size_px : [image.naturalWidth, image.naturalHeight];
      this.frame.style.setProperty("--shape", width / height);
    }
    this.faces = tile.faces;
    this.drawFaces();
    const said = ({ speaker, text }) => element("li", {}, speaker ? element("b", {}, `${speaker}: `) : "", text);
    keyed(this.lines, tile.lines.map((line, place) => ({ ...line, place })), JSON.stringify, said);
  }

  drawFaces() {
    const button = (tag) => () => {
      const made = element(tag);
      // A face may be gone before the button comes up again. A click without a press is from the keyboard.
      made.onpointerdown = (event) => event.button === 0 && (event.preventDefault(), choose(this, made.face));
      made.onclick = (event) => event.detail === 0 && choose(this, made.face);
      return made;
    };
    for (const [box, face] of keyed(this.boxes, this.faces, ({ track }) => track, button("button"))) {
      const [left, top, width, height] = face.box.map(percent);
      Object.assign(box, { face, className: `face ${colour(face)}`, ariaLabel: `Correct ${title(face)}` });
      Object.assign(box.style, { left, top, width, height });
    }
    const tags = keyed(this.names, this.faces, ({ track }) => track, button("span"));
    for (const [tag, face] of tags) Object.assign(tag, { face, className: colour(face), textContent: face.name ?? `#${face.person}` });
    placeNames(this.frame, tags.map(([tag, { box }]) => [tag, box]));
  }
}

function choose({ source, picture }, face) {
  if (!mayWrite) return notify("To correct names, open the address with the token that onscreen printed.");
  if (byId("correct").open) return;
  chosen = { source, ...face };
  const [x, y, w, h] = face.box.map((part, index) => part * (index % 2 ? picture.height : picture.width));
  const side = 1.4 * Math.max(w, h);
  const portrait = byId("portrait").getContext("2d");
  portrait.clearRect(0, 0, 96, 96);
  portrait.drawImage(picture, x + (w - side) / 2, y + (h - side) / 2, side, side, 0, 0, 96, 96);
  byId("who").textContent = title(face);
  const sure = face.name === null ? "" : ` · ${Math.round(100 * face.confidence)}% sure`;
  byId("where").textContent = `${source} · track ${face.track} · person ${face.person}${sure}`;
  byId("not").textContent = `Not ${face.name}`;
  byId("scope").lastChild.textContent = `Every face of ${face.name}, and not only this one`;
  byId("all").checked = false;
  byId("not").hidden = byId("off").hidden = byId("scope").hidden = face.name === null;
  byId("name").value = "";
  byId("refusal").hidden = true;
  byId("correct").showModal();
  byId("name").focus();
}

async function correct(body) {
  const dialog = byId("correct");
  if (dialog.ariaBusy) return;
  dialog.ariaBusy = "true";
  try {
    await post(`/tracks/${encodeURIComponent(chosen.source)}/${chosen.track}`, { ...body, all: byId("all").checked });
    dialog.close();
  } catch (error) {
    Object.assign(byId("refusal"), { textContent: error.message, hidden: false });
  } finally {
    dialog.ariaBusy = null;
  }
}

function showSources(sources) {
  for (const source of tiles.keys()) if (!sources.some((each) => each.source === source)) tiles.delete(source);
  for (const vitals of sources) tileOf(vitals.source).showVitals(vitals);
  keyed(byId("wall"), sources, ({ source }) => source, ({ source }) => tileOf(source).element);
  byId("wall").style.setProperty("--columns", Math.ceil(Math.sqrt(sources.length)) || 1);
  const running = sources.filter(({ state }) => state === "running").length;
  byId("tally").textContent = sources.length ? `${running} of ${sources.length} on air` : "There are no channels.";
}

function tileOf(source) {
  if (!tiles.has(source)) tiles.set(source, new Tile(source));
  return tiles.get(source);
}

function showCast(cast) {
  const row = () => element("li", {}, element("img", { alt: "" }), element("span", {}, element("b"), element("small")));
  for (const [item, member] of keyed(byId("cast"), cast, ({ person, name }) => `${person} ${name}`, row)) {
    const [image, name, about] = item.querySelectorAll("img, b, small");
    const src = `/cast/${member.person}.jpg?${member.quality}`;
    if (image.getAttribute("src") !== src) image.src = src;
    const time = member.seconds < 60 ? `${member.seconds.toFixed(1)} s` : clock(member.seconds);
    item.className = colour(member);
    name.textContent = title(member);
    about.textContent = `${member.name === null ? "" : `#${member.person} · `}${time} on screen`;
  }
  byId("nobody").hidden = cast.length > 0;
}

const when = (wall_s) => new Date(1000 * wall_s).toLocaleTimeString();

function decisionRow({ id, wall_s, source, person, kind, name }) {
  const text = `#${person} ${{ name: `is ${name}`, refuse: `is not ${name}`, stranger: "has no name" }[kind]}`;
  const undo = element("button", { hidden: !mayWrite, ariaLabel: `Undo: ${text}` }, "Undo");
  undo.onclick = () => {
    undo.disabled = true;
    post(`/decisions/${id}/undo`).catch((error) => (notify(error.message), (undo.disabled = false)));
  };
  return element("li", {}, element("span", {}, text, element("small", {}, `${when(wall_s)} · ${source ?? "an earlier run"}`)), undo);
}

function summary({ sources, problem, notices, cast, decisions, names }) {
  showSources(sources);
  showCast(cast);
  Object.assign(byId("problem"), { textContent: `${problem}. The last good channels stay.`, hidden: !problem });
  keyed(byId("notices"), notices, JSON.stringify, ({ wall_s, text }) => element("li", {}, `${when(wall_s)} · ${text}`));
  keyed(byId("decisions"), decisions, JSON.stringify, decisionRow);
  byId("corrections").hidden = !decisions.length;
  keyed(byId("names"), names, String, (value) => element("option", { value }));
}

byId("how").textContent = mayWrite ? "Click a face to correct its name." : "Read only: corrections need the address with the token.";
byId("correct").querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  correct({ name: byId("name").value });
};
byId("not").onclick = () => correct({ not: chosen.name });
byId("off").onclick = () => correct({ name: null });
byId("cancel").onclick = () => byId("correct").close();
onRun(({ state }) => {
  tiles.forEach((tile) => tile.showVitals());
  byId("tally").hidden = byId("how").hidden = state !== "going";
});
listen("/wall", { summary, tile: (tile) => tileOf(tile.source).show(tile) }, { whileSeen: true });
