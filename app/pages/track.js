import { byId, element, listen, onRun, run, watch } from "./base.js";
import { shape } from "./rig.js";

const TRACE_S = 10;
const RADIUS = 100;
const people = [...byId("people").children].map((item) => item.textContent);
const cards = new Map();

const colourOf = (name) => (name === null ? "stranger" : `colour${Math.max(people.indexOf(name), 0) % 8}`);
const titleOf = (head) => head.name ?? `unknown ${head.person}`;
const signed = (degrees) => `${Math.round(degrees) < 0 ? "−" : "+"}${Math.abs(Math.round(degrees))}°`;

/** Where the nose's direction meets the sphere, as the camera sees it, and how far it faces the camera. */
function onSphere([yaw, tilt]) {
  const [across, up] = [yaw, tilt].map((degrees) => (degrees * Math.PI) / 180);
  return [RADIUS * Math.sin(across) * Math.cos(up), -RADIUS * Math.sin(up), Math.cos(across) * Math.cos(up)];
}

const point = (pose) => onSphere(pose).slice(0, 2).map((value) => value.toFixed(1)).join(" ");
const steps = (step) => Array.from({ length: 180 / step + 1 }, (_, place) => place * step - 90);
const NET = steps(30)
  .flatMap((fixed) => [steps(10).map((tilt) => [fixed, tilt]), steps(10).map((yaw) => [yaw, fixed])])
  .map((line) => `M${line.map(point).join("L")}`)
  .join("");

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node?.setAttribute(name, value);
}

function drawPin(pin, pose) {
  set(pin, { visibility: pose ? "visible" : "hidden" });
  if (!pose) return;
  const [x, y, facing] = onSphere(pose);
  set(pin.querySelector("line"), { x2: x, y2: y });
  set(pin.querySelector("circle"), { cx: x, cy: y });
  const turn = 90 + (Math.atan2(y, x) * 180) / Math.PI;
  set(pin.querySelector(".foot"), { ry: 22 * Math.max(facing, 0.05), transform: `rotate(${turn})` });
}

function drawTraces(card, head, time) {
  const stranger = 1 - head.chances.reduce((sum, [, chance]) => sum + chance, 0);
  card.history.push({ time, chances: new Map([...head.chances, [null, stranger]]) });
  while (card.history[0].time < time - TRACE_S) card.history.shift();
  const names = [...new Set(card.history.flatMap(({ chances }) => [...chances.keys()]))];
  const lines = names.map((name) => {
    const at = (past) => `${300 * (1 + (past.time - time) / TRACE_S)},${100 - 100 * (past.chances.get(name) ?? 0)}`;
    return shape("polyline", { class: colourOf(name), points: card.history.map(at).join(" ") });
  });
  card.find(".traces g").replaceChildren(...lines);
  const keys = names.map((name) => element("li", { className: colourOf(name) }, name ?? "unknown"));
  card.find(".identity ul").replaceChildren(...keys);
}

function cardFor(track) {
  if (!cards.has(track)) {
    const root = byId("head").content.firstElementChild.cloneNode(true);
    const find = (selector) => root.querySelector(selector);
    set(find(".pin .net"), { d: NET });
    find(".identity").hidden = people.length === 0;
    byId("heads").append(root);
    cards.set(track, { root, find, history: [] });
  }
  return cards.get(track);
}

function boxFor(head) {
  const box = element("div", { className: colourOf(head.name) }, element("span", {}, titleOf(head)));
  const [left, top, width, height] = head.box.map((share) => `${100 * share}%`);
  Object.assign(box.style, { left, top, width, height });
  return box;
}

function frame({ time_s: time, heads, sensor, filled }) {
  const nearest = heads.reduce((best, head) => (head.box[3] > best.box[3] ? head : best), heads[0]);
  for (const head of heads) {
    const card = Object.assign(cardFor(head.track), { seen: time });
    card.root.className = `panel head ${colourOf(head.name)}`;
    card.find("h3").textContent = titleOf(head);
    Object.assign(card.find(".badge"), { textContent: `${Math.round(100 * head.confidence)}%`, hidden: !head.name });
    card.find(".angles").textContent = `yaw ${signed(head.pose[0])}, tilt ${signed(head.pose[1])}, roll ${signed(head.roll)}`;
    drawPin(card.find(".estimate"), head.pose);
    drawPin(card.find(".sensor"), head === nearest ? sensor : null);
    card.find(".with-sensor").hidden = !(sensor && head === nearest);
    set(card.find(".filled"), { d: head === nearest ? filled.map((cell) => `M${point(cell)}h0`).join("") : "" });
    drawTraces(card, head, time);
  }
  for (const [track, card] of cards) {
    if (Math.abs(time - card.seen) < 1) continue; // A head that is briefly hidden keeps its traces.
    card.root.remove();
    cards.delete(track);
  }
  byId("nobody").hidden = cards.size > 0;
  byId("boxes").replaceChildren(...heads.map(boxFor));
}

onRun(() => byId("heads").classList.toggle("stale", run.state !== "going"));
watch(byId("picture"), "/picture");
listen("/news", { frame, status: ({ detail }) => (byId("status").textContent = detail) });
