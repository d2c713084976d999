import { byId, get, listen, notify, onRun, post, run } from "./base.js";
import { delayText, pointer, shape } from "./rig.js";

const picture = byId("picture");
const overlay = byId("marking");
let shown = null;
let marks = [];

function showFit(fit) {
  marks = fit.marks;
  byId("verdict").textContent = fit.verdict;
  byId("warning").textContent = fit.warning;
  byId("save").textContent = fit.warning ? "Save the weak fit and finish" : "Save and finish";
  byId("save").disabled = byId("plot").hidden = !fit.ready;
  if (fit.ready) byId("plot").src = `/plot?${Date.now()}`;
}

async function showFrame() {
  const response = await fetch("/frame");
  if (response.status !== 200) return;
  const url = URL.createObjectURL(await response.blob());
  const before = picture.src;
  picture.src = url;
  await picture.decode();
  URL.revokeObjectURL(before);
  if (run.state !== "going") return;
  shown = JSON.parse(response.headers.get("About"));
  // Whole coordinates are the centres of pixels.
  overlay.setAttribute("viewBox", `-0.5 -0.5 ${picture.naturalWidth} ${picture.naturalHeight}`);
  overlay.dataset.time = shown.time_s;
  const r = picture.naturalWidth / 160;
  const rings = marks.map(([cx, cy, kept]) => shape("circle", { cx, cy, r, class: kept ? "" : "left-out" }));
  if (shown.expected) {
    rings.push(shape("circle", { cx: shown.expected[0], cy: shown.expected[1], r: 4 * r, class: "expected" }));
  }
  overlay.replaceChildren(...rings);
  Object.assign(byId("sensor"), { textContent: shown.sensor, className: shown.sensor === "still" ? "good" : "warn" });
  byId("delay").textContent = delayText(shown.delay_s);
}

const send = (path, body) => post(path, body).then(showFit, (error) => notify(error.message));

// Unlike a click, this has fractions of a pixel.
overlay.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || event.ctrlKey || run.over) return; // Ctrl-click is a right-click on a Mac.
  if (run.state !== "going") notify("That picture is not the present, so the click was not taken.");
  else if (shown) send("/mark", { frame: shown.frame, pixel: pointer(overlay, event) });
});
byId("undo").onclick = () => send("/undo");
// The run's state then says where the file is, or why there is none.
byId("save").onclick = () => post("/save").catch((error) => notify(error.message));

onRun(() => {
  if (run.state === "going") return;
  shown = null;
  Object.assign(byId("sensor"), { textContent: "not heard from", className: run.over ? "" : "warn" });
  if (run.over) byId("sensor").parentElement.hidden = byId("save").disabled = byId("undo").disabled = true;
});
listen("/run");
showFit(await get("/marks"));
while (!run.over) {
  if (run.state === "going") await showFrame().catch(() => {}); // `listen` says why.
  await new Promise((done) => setTimeout(done, 60));
}
