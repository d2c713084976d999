import { byId, element, listen, notify, onRun, post, run, watch } from "./base.js";
import { delayText, place, pointer, shape } from "./rig.js";

const order = (action, more) => post("/order", { action, ...more }).catch((error) => notify(error.message));
const facing = byId("facing");
const rings = [...facing.querySelectorAll("circle")];
let marks = [];
let recording = false;
let spoken = "";
let nudging;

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
  byId("sequence").disabled = !state.pose_deg && state.sequence_frames === null;
  byId("no-sequence").hidden = !byId("sequence").disabled;
  recording = state.sequence_frames !== null;
  byId("sequence").textContent = recording ? `Stop (${state.sequence_frames} frames)` : "Record a sequence";
}

function showFacing(news) {
  byId("zero").hidden = !news.marks_px && !news.earlier_sittings && !news.can_undo;
  byId("refusal").textContent = news.refusal;
  byId("undo").disabled = !news.can_undo;
  byId("undo").textContent = news.sitting === null && news.can_undo ? "Keep the last one" : "Undo";
  byId("redo").disabled = !news.can_redo;
  const earlier = Array.from({ length: news.earlier_sittings }, (_, place) =>
    element("option", { value: place + 1 }, `Sitting ${place + 1}`),
  );
  byId("sitting").replaceChildren(element("option", { value: "" }, "This sitting"), ...earlier);
  Object.assign(byId("sitting"), { hidden: !earlier.length, value: news.present ? "" : news.sitting });
  facing.style.display = news.marks_px ? "" : "none";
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

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

rings.forEach((ring, index) => {
  const move = ([cx, cy]) => {
    marks[index] = [cx, cy];
    place(ring, { cx, cy });
  };
  const send = () => order("correct", { marks_px: marks });
  ring.onpointerdown = (event) => event.button === 0 && ring.setPointerCapture(event.pointerId);
  ring.onpointermove = (event) => ring.hasPointerCapture(event.pointerId) && move(pointer(facing, event));
  ring.onlostpointercapture = send;
  ring.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    move(marks[index].map((value, axis) => value + ARROWS[event.key][axis] * (event.shiftKey ? 3 : 0.5)));
    // A run of presses is one change, and one step to undo.
    clearTimeout(nudging);
    nudging = setTimeout(send, 500);
  };
});
for (const action of ["retake", "undo", "redo"]) byId(action).onclick = () => order(action);
byId("sitting").onchange = ({ target }) => order("show", { sitting: Number(target.value) || null });
byId("finish").onclick = () => order("finish");
byId("sequence").onclick = () => order(recording ? "stop_sequence" : "start_sequence");

onRun(() => {
  // Nothing that was said of the rig is true any more.
  if (run.state !== "going") for (const id of ["problem", "angles"]) byId(id).textContent = "";
  if (run.state !== "going") byId("advice").textContent = run.over ? "Capture has ended" : "Wait";
  document.querySelector("main").inert = run.over;
  if (run.over) for (const button of document.querySelectorAll("main button")) button.disabled = true;
});
watch(byId("picture"), "/picture");
listen("/events", { state: showState, facing: showFacing, sensor: showPart, camera: showPart });
