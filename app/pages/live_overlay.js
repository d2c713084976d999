// One source's names on a transparent page, for a mixer to lay over its picture. In doubt it shows nothing.

import { element, listen, onRun, run } from "./base.js";
import { keyed, placeNames } from "./live_names.js";

const area = document.getElementById("names");
const { source } = area.dataset;
let faces = [];
let running = false;

function draw() {
  const named = running && run.state === "going" ? faces.filter(({ name }) => name !== null) : [];
  const tags = keyed(area, named, ({ track, name }) => `${track} ${name}`, ({ name }) => element("span", { className: "name" }, name));
  placeNames(area, tags.map(([tag, { box }]) => [tag, box]));
}

// Nobody is there to press a button.
onRun(({ state }) => (state === "replaced" ? location.reload() : draw()));
listen(`/wall?source=${encodeURIComponent(source)}`, {
  summary({ sources }) {
    running = sources.some((each) => each.source === source && each.state === "running");
    draw();
  },
  tile(tile) {
    faces = tile.faces;
    draw();
  },
});
