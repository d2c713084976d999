// Follows player.js in the report's one script.

const player = new Player(document.getElementById("player"));
const lanes = document.getElementById("lanes");
const playhead = document.getElementById("playhead");
const duration = Number(lanes?.dataset.duration);
let opened = false;

function play(time) {
  if (!opened) {
    // Left until now, so that the page opens at once.
    player.overlay = JSON.parse(document.getElementById("playing").textContent);
    player.open(player.overlay.sources.map((src) => ({ src })));
    opened = true;
  }
  player.play(time);
}

/** A click just before or after a bar means that bar: on a long video, bars are thinner than a finger. */
function timeIn(lane, event) {
  const { left, width } = lane.getBoundingClientRect();
  const steps = lane.viewBox.baseVal.width;
  const at = ((event.clientX - left) / width) * steps;
  const bars = [...lane.querySelector(".seen").getAttribute("d").matchAll(/M(\d+) 0h(\d+)/g)].map((bar) => {
    const [start, length] = [Number(bar[1]), Number(bar[2])];
    return { start, gap: Math.max(start - at, at - start - length, 0) };
  });
  const nearest = bars.reduce((best, bar) => (bar.gap < best.gap ? bar : best), { gap: Infinity });
  const near = nearest.gap > 0 && (nearest.gap / steps) * width < 6;
  return ((near ? nearest.start : at) / steps) * duration;
}

function close() {
  player.close();
  if (playhead) playhead.hidden = true;
}

player.onTime = (time) => {
  if (!playhead) return;
  playhead.hidden = player.root.hidden;
  playhead.style.setProperty("--along", Math.min(time / duration, 1));
};
addEventListener("click", (event) => {
  const [button, lane] = ["[data-at]", ".lane svg"].map((kind) => event.target.closest(kind));
  if (button) play(Number(button.dataset.at));
  else if (lane) play(timeIn(lane, event));
});
addEventListener("keydown", (event) => event.key === "Escape" && close());
document.getElementById("close").onclick = close;
player.root.querySelector("input").onchange = ({ target }) => {
  if (target.files.length) player.open([{ src: URL.createObjectURL(target.files[0]), chosen: true }]);
};
