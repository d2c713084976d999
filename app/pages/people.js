// The people of a whole archive. A stranger is named here once.

import { byId, element, get, notify, post } from "./base.js";
import { askNames, choose, confirmMerge, counted, length } from "./review_parts.js";

const filter = byId("named").querySelector("input");
const POLL_MS = 1000;
let last = {}; // What undo would take back.
let [poll, asked] = [null, { unnamed: 0, named: 0 }];

const titleOf = (person) => person.name ?? `Person ${person.person}`;

function card(person) {
  const src = `/portrait?${new URLSearchParams({ person: person.person ?? 0, video: person.video })}`;
  const face = person.seconds ? element("img", { className: "face", loading: "lazy", alt: "", src }) : element("span", { className: "face" }, "–");
  const href = `/search?${new URLSearchParams({ person: person.name ?? person.person })}`;
  const facts = `${counted(person.videos, "video")} · ${person.seconds ? length(person.seconds) : "only heard"}`;
  const action = element("button", { onclick: () => name(person, action) }, person.name ? "Rename" : "Name");
  const link = element("a", { href, title: "Show their appearances" }, face, element("bdi", {}, titleOf(person)));
  return element("div", { className: "card" }, link, element("small", {}, facts), action);
}

async function list(kind, first = 0) {
  const turn = ++asked[kind];
  const answer = await get(`/people/${kind}?${new URLSearchParams({ first, having: kind === "named" ? filter.value : "" })}`);
  if (turn !== asked[kind]) return;
  const [cards, more] = [".cards", ".more"].map((part) => byId(kind).querySelector(part));
  if (!first) cards.replaceChildren(answer.people.length ? "" : element("p", { className: "minor" }, "Nobody."));
  cards.append(...answer.people.map(card));
  Object.assign(more, { hidden: !answer.more, onclick: () => list(kind, cards.children.length).catch(complain) });
}

function note(status) {
  last = status;
  Object.assign(byId("undo"), { disabled: !last.lastDone, title: last.lastDone ?? "" });
  document.body.dataset.settled = last.settled;
}

/** The lists come from the index, which follows a decision as the results are rewritten. */
async function refresh(force) {
  clearTimeout(poll);
  const was = last.settled;
  note(await get("/status"));
  if (!last.settled) poll = setTimeout(() => refresh().catch(complain), POLL_MS);
  if (force || (last.settled && !was)) await Promise.all([list("unnamed"), list("named")]);
}

async function decide(order, then = () => {}) {
  try {
    const status = await post("/decide", order);
    then();
    byId("done").textContent = `${status.done}.`;
    note(status);
  } catch (error) {
    notify(`This was not saved. ${error.message}`);
  }
  await refresh().catch(complain);
}

function name(person, button) {
  const heading = person.name ? `Rename ${person.name}` : `Who is person ${person.person}?`;
  const options = { heading, people: [], newName: person.name ? "rename" : "new name", typed: person.name ?? "" };
  choose(null, options, async ({ who }) => {
    if (who === person.name) return;
    const taken = (await askNames(who)).find((each) => each.toLowerCase() === who.toLowerCase() && each !== person.name);
    if (person.name && taken && !(await confirmMerge(person.name, taken))) return;
    const order = person.name ? { do: "rename", who: person.name, name: who } : { do: "call", who: person.person, name: who };
    decide(order, () => {
      button.parentNode.querySelector("bdi").textContent = person.name = taken ?? who;
      button.textContent = "Rename";
    });
  });
}

const complain = (error) => notify(error.message);
const undo = () => last.lastDone && decide({ do: "undo", step: last.lastStep });
byId("undo").onclick = undo;
filter.oninput = () => list("named").catch(complain);
addEventListener("keydown", ({ key, target, repeat }) => key === "u" && !repeat && !target.closest("dialog, input") && undo());
refresh(true).catch(complain);
