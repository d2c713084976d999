import { listen, notify, post, watch } from "./base.js";
import { byId, delayText, place, pointer, shape } from "./rig.js";

const order = (action, more) => post("/order", { action, ...more }).catch((error) => notify(error.message));
const facing = byId("facing");
const rings = [...facing.querySelectorAll("circle")];
let marks = [];
let recording = false;
let spoken = "";

// At 90 degrees the subject cannot see the screen. Only a voice on this machine is used.
function speak(words) {
  const voice = byId("speak").checked && speechSynthesis.getVoices().find((v) => v.localService && v.lang.startsWith("en"));
  if (!voice || words === spoken || speechSynthesis.speaking) return;
  speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance((spoken = words)), { voice }));
}

function showState(state) {
  byId("advice").textContent = state.advice;
  byId("problem").textContent = state.problem ?? "";
  byId("filled").textContent = state.filled.length;
  byId("delay").textContent = delayText(state.delay_s);
  speak(state.advice);
  const filled = new Set(state.filled.map(String));
  for (const cell of document.querySelectorAll("[data-cell]")) {
    cell.classList.toggle("filled", filled.has(cell.dataset.cell));
    cell.classList.toggle("target", cell.dataset.cell === String(state.target));
  }
  const [yaw, tilt] = state.pose_deg ?? [0, 0];
  place(byId("pose"), { cx: yaw, cy: -tilt, visibility: state.pose_deg ? "visible" : "hidden" });
  byId("angles").textContent = state.pose_deg ? `yaw ${Math.round(yaw)}°, tilt ${Math.round(tilt)}°` : "";
  const shapes = [];
  if (state.square_px) {
    const [x, y, side] = state.square_px;
    shapes.push(shape("rect", { x: x - side / 2, y: y - side / 2, width: side, height: side }));
    shapes.push(...state.marks_px.map(([cx, cy]) => shape("circle", { cx, cy, r: side / 70 })));
  }
  byId("overlay").replaceChildren(...shapes);
  recording = state.sequence_frames !== null;
  byId("sequence").textContent = recording ? `Stop (${state.sequence_frames} frames)` : "Record a sequence";
}

function showFacing(news) {
  byId("zero").hidden = !news.marks_px;
  if (!news.marks_px) return;
  marks = news.marks_px;
  const [x, y] = [0, 1].map((axis) => (marks[0][axis] + marks[1][axis] + marks[2][axis]) / 3);
  const reach = Math.max(40, ...marks.map(([u, v]) => 2.6 * Math.hypot(u - x, v - y)));
  place(facing, { viewBox: `${x - reach} ${y - reach * 0.75} ${2 * reach} ${1.5 * reach}` });
  place(facing.querySelector("image"), { href: `/facing?${Date.now()}` });
  rings.forEach((ring, index) => place(ring, { cx: marks[index][0], cy: marks[index][1], r: reach / 16 }));
}

const showPart = (status) =>
  Object.assign(byId(status.part), { textContent: status.working ? "" : status.detail, className: "bad" });

rings.forEach((ring, index) => {
  ring.onpointerdown = (event) => ring.setPointerCapture(event.pointerId);
  ring.onpointermove = (event) => {
    if (!ring.hasPointerCapture(event.pointerId)) return;
    marks[index] = pointer(facing, event);
    place(ring, { cx: marks[index][0], cy: marks[index][1] });
  };
  ring.onpointerup = () => order("correct", { marks_px: marks });
});
byId("retake").onclick = () => order("retake");
byId("finish").onclick = () => order("finish");
byId("sequence").onclick = () => order(recording ? "stop_sequence" : "start_sequence");

watch(byId("picture"), "/picture");
listen("/events", { state: showState, facing: showFacing, sensor: showPart, camera: showPart });
