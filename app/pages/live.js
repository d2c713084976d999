// Draws the events of `onscreen live` over the picture of one source at a time.

import { element, get, listen } from "./base.js";

const byId = (id) => document.getElementById(id);
const TONES = { running: "good", ended: "", failed: "bad", starting: "warn", stalled: "warn", reconnecting: "bad", restarting: "warn" };
const buttons = [...byId("sources").children];
const sources = new Map(
  buttons.map(({ value }) => [value, { labels: new Map(), faces: [], lines: [], row: element("tr") }]),
);
const castImages = new Map();
let shown;
let connections = 0;
let drawing = false;

const title = ({ name, person }) => name ?? `Person ${person}`;
const colour = ({ name, person }) => (name === null ? "unnamed" : `colour${person % 8}`);
const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;

function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

function draw() {
  drawing = false;
  const { labels, faces, lines } = sources.get(shown);
  const boxes = faces.filter(({ track }) => labels.has(track)).map(({ track, box: [x, y, w, h] }) => {
    const label = labels.get(track);
    const className = `face ${colour(label)} ${y + h > 0.9 ? "low" : ""}`;
    const face = element("div", { className }, element("span", {}, label.name ?? `#${label.person}`));
    Object.assign(face.style, { left: percent(x), top: percent(y), width: percent(w), height: percent(h) });
    return face;
  });
  byId("boxes").replaceChildren(...boxes);
  const said = ({ speaker, text }) => element("li", {}, speaker ? element("b", {}, `${speaker}: `) : "", text);
  byId("speech").replaceChildren(...lines.map(said));
}

function redraw(source) {
  if (source !== shown || drawing) return;
  drawing = true;
  requestAnimationFrame(draw);
}

// One picture at a time, since a browser opens only six connections to a host; and only once there is one.
function play() {
  const image = byId("picture");
  const path = `/picture/${encodeURIComponent(shown)}?${connections}`;
  if (document.hidden || !sources.get(shown).hasPicture) image.removeAttribute("src");
  else if (document.readyState === "complete" && image.getAttribute("src") !== path) image.src = path;
}

function show(source) {
  shown = source;
  for (const button of buttons) button.className = button.value === source ? "primary" : "";
  play();
  redraw(source);
}

function showStatus({ source, state, detail, time_s, wall_s, delay_s, frames_shed }) {
  const entry = sources.get(source);
  const notice = `${state} ${detail}`;
  if (detail && notice !== entry.notice) {
    const when = new Date(1000 * wall_s).toLocaleTimeString();
    byId("notices").prepend(element("li", {}, `${when} · ${source} · ${state} · ${detail}`));
    byId("notices").children[6]?.remove();
  }
  entry.notice = notice;
  if (!(state in TONES)) return;
  const badge = element("span", { className: `badge ${TONES[state]}` }, state);
  const cells = [source, badge, clock(time_s), `${Math.round(1000 * delay_s)} ms`, String(frames_shed)];
  entry.row.replaceChildren(...cells.map((cell) => element("td", {}, cell)));
}

function castItem(member) {
  // A new element would fetch its picture again.
  const src = `/cast/${member.person}.jpg?${member.quality}`;
  const image = castImages.get(src) ?? element("img", { src, alt: "" });
  const time = member.seconds < 60 ? `${member.seconds.toFixed(1)} s` : clock(member.seconds);
  const words = element("span", {}, element("b", {}, title(member)), element("small", {}, `${time} on screen`));
  return [src, element("li", { className: colour(member) }, image, words)];
}

async function showCast() {
  try {
    const items = document.hidden ? null : (await get("/cast")).map(castItem);
    if (!items) return;
    castImages.clear();
    for (const [src, item] of items) castImages.set(src, item.firstChild);
    byId("cast").replaceChildren(...items.map(([, item]) => item));
    byId("nobody").hidden = items.length > 0;
  } catch {
    // The badge at the top says that the server is away.
  } finally {
    setTimeout(showCast, 1000);
  }
}

listen("/events", {
  open() {
    for (const entry of sources.values()) Object.assign(entry, { labels: new Map(), faces: [], lines: [], hasPicture: false });
    connections += 1;
  },
  label(event) {
    const { labels } = sources.get(event.source);
    if (event.state === "end") labels.delete(event.track);
    else labels.set(event.track, event);
    // A correction to a track that has ended is never drawn, and must not pile up.
    if (labels.size > 500) labels.delete(labels.keys().next().value);
    redraw(event.source);
  },
  faces(event) {
    const entry = sources.get(event.source);
    Object.assign(entry, { faces: event.faces, hasPicture: true });
    play();
    // Those on screen move to the end of the map, so that they are the last to be dropped.
    for (const { track } of event.faces) {
      const label = entry.labels.get(track);
      if (entry.labels.delete(track)) entry.labels.set(track, label);
    }
    redraw(event.source);
  },
  speech(event) {
    const entry = sources.get(event.source);
    entry.lines = [...entry.lines.slice(-2), event];
    redraw(event.source);
  },
  status: showStatus,
});

for (const button of buttons) button.onclick = () => show(button.value);
byId("health").append(...[...sources.values()].map(({ row }) => row));
document.addEventListener("visibilitychange", play);
addEventListener("load", play);
show(buttons[0].value);
showCast();
