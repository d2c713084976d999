// Searches the archive, and plays each match.

import { byId, element, notify, post } from "./base.js";
import { Player } from "./player.js";
import { askNames, clock, counted, length, playFrom } from "./review_parts.js";

const [form, player] = [byId("query"), new Player(byId("player"))];
const TEXTS = ["person", "with", "said"];
const [PAGE, PHOTO_PX] = [100, 1280];
let asked = 0;

/** A camera's photo is more than the server takes, and more than it needs. */
async function reduced(file) {
  const picture = await createImageBitmap(file).catch(() => Promise.reject(new Error(`${file.name} is not a picture that this browser reads.`)));
  const scale = Math.min(PHOTO_PX / Math.max(picture.width, picture.height), 1);
  const canvas = element("canvas", { width: Math.ceil(picture.width * scale), height: Math.ceil(picture.height * scale) });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", 0.85).split(",")[1];
}

function row(match) {
  const title = match.name ?? (match.person ? `Person ${match.person}` : "");
  const facts = Object.entries(match.record).map(([key, value]) => `${key}: ${value}`).join(", ");
  const sureness = match.confidence ? `${Math.round(100 * match.confidence)}%` : "";
  const onclick = async () => {
    for (const each of byId("found").querySelectorAll("button")) each.ariaCurrent = each === button;
    await playFrom(player, match.place, match.start_s, match.end_s).catch((error) => (player.close(), notify(error.message)));
  };
  const button = element(
    "button",
    { onclick, title: facts },
    element("span", {}, element("b", {}, element("bdi", {}, title)), " ", element("bdi", {}, match.text)),
    element("small", {}, sureness),
    element("small", {}, element("bdi", {}, match.video), ` · ▸ ${clock(match.start_s)} for ${length(match.end_s - match.start_s)}`),
    element("small", {}, match.timecode_in),
  );
  return element("li", {}, button);
}

async function search(limit = PAGE) {
  const turn = ++asked;
  const query = Object.fromEntries(TEXTS.map((name) => [name, form.elements[name].value.trim()]).filter(([, text]) => text));
  if (form.elements.speaking.checked) query.speaking = true;
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
  let [matches, summary, tone] = [[], "", "minor"];
  try {
    const [file] = form.elements.photo.files;
    const answer = await post("/matches", { ...query, limit: limit + 1, photo: file ? await reduced(file) : null });
    matches = answer.matches;
    summary = matches.length > limit ? `The best ${limit} matches.` : `${counted(matches.length, "match", "matches")}.`;
    if (!answer.settled) summary += " The latest corrections are still being applied.";
  } catch (error) {
    [summary, tone] = [error.message, "bad"];
  }
  if (turn !== asked) return;
  Object.assign(byId("summary"), { textContent: summary, className: tone });
  byId("found").replaceChildren(...matches.slice(0, limit).map(row));
  Object.assign(byId("more"), { hidden: matches.length <= limit, onclick: () => search(2 * limit) });
}

function step(by) {
  const all = [...byId("found").querySelectorAll("button")];
  const next = all[all.findIndex((each) => each.ariaCurrent === "true") + by];
  next?.focus();
  next?.click();
}

form.onsubmit = (event) => (event.preventDefault(), player.close(), search());
form.oninput = async ({ target }) => {
  if (target.list) byId("names").replaceChildren(...(await askNames(target.value)).map((name) => new Option(name)));
};
byId("close").onclick = () => player.close();
addEventListener("keydown", (event) => {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") player.close();
  else if (by && !event.target.closest("video, input[list]")) event.preventDefault(), step(by);
});

const given = new URLSearchParams(location.search);
for (const name of TEXTS) form.elements[name].value = given.get(name) ?? "";
form.elements.speaking.checked = given.has("speaking");
if (TEXTS.some((name) => given.get(name))) search();
