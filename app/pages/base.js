// The browser's side of app/web. A page's module does: import { post, listen } from "./base.js";

export const byId = (id) => document.getElementById(id);

const token = document.querySelector("meta[name=token]").content;
const runId = document.querySelector("meta[name=run]")?.content;

/** Whether this page was opened with the token, which every change needs. */
export const mayWrite = Boolean(token);

// The server has set a cookie by now. Keep the token out of bookmarks and shared screens.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

let noticeTimer;

/** Shows a line at the foot of the page for a few seconds. */
export function notify(text) {
  const notice = byId("notice");
  notice.textContent = text;
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), 6000);
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error(run.state === "going" ? RUN_STATES.lost[2] : runText());
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.headers.get("Content-Type")?.includes("json") ? response.json() : null;
}

/** Fetches JSON. A refusal throws an Error that holds the server's reason. */
export const get = (path) => ask(path);

/** Sends JSON with the token, and returns the answer as `get` does. */
export const post = (path, body = {}) =>
  ask(path, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Onscreen-Run": runId, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

// For each state of the run: its badge, its tone, and what is said when the server gives no detail.
const RUN_STATES = {
  going: ["connected", "good", ""],
  stalled: ["stalled", "warn", "Nothing new is coming through."],
  lost: ["not connected", "bad", "onscreen does not answer. What is shown is not the present."],
  finished: ["finished", "", "This run has finished."],
  failed: ["failed", "bad", "This run has failed. The terminal says why."],
  replaced: ["replaced", "warn", "Another run has taken this address. What is shown is from the earlier one."],
};
const SILENT_MS = 7000; // The server speaks at least every two seconds.
const runWatchers = [];
const runText = () => run.detail || RUN_STATES[run.state][2];

/** How the run behind this page fares: a key of RUN_STATES. Once `over`, it will not go again. */
export const run = { state: "going", detail: "", over: false };

/** Calls `watcher(run)` at each change. The page must `listen`, if only to "/run". */
export const onRun = (watcher) => runWatchers.push(watcher);

function setRun(state, detail = "") {
  if (document.body.dataset.run === state && run.detail === detail) return;
  if (run.over && state !== "replaced") return;
  Object.assign(run, { state, detail, over: ["finished", "failed", "replaced"].includes(state) });
  document.body.dataset.run = state;
  const [word, tone] = RUN_STATES[state];
  const [badge, banner] = ["connection", "run"].map(byId);
  if (badge) Object.assign(badge, { textContent: word, className: `badge ${tone}`, hidden: false });
  if (banner) Object.assign(banner, { textContent: runText(), className: tone, hidden: state === "going" });
  if (state === "replaced") banner?.append(element("button", { onclick: () => location.reload() }, "Show the new run"));
  for (const watcher of runWatchers) watcher(run);
}

/**
 * Calls `handlers[name](data)` for each server-sent event of this page's run, and `handlers.open()` at each
 * connection. It keeps `run` up to date. With `whileSeen`, a hidden tab gives up its connection.
 */
export function listen(path, { open, ...handlers } = {}, { whileSeen = false } = {}) {
  let source, timer;
  const hangUp = () => {
    source?.close();
    clearTimeout(timer);
  };
  const lose = () => {
    hangUp();
    setRun("lost");
    timer = setTimeout(seek, 1000);
  };
  // Every answer names its run, and scripts need no token.
  async function seek() {
    const options = { method: "HEAD", signal: AbortSignal.timeout?.(SILENT_MS) };
    const answer = await fetch("/static/base.js", options).catch(() => null);
    const found = answer?.headers.get("Onscreen-Run");
    if (found && found !== runId) setRun("replaced");
    else if (found && !run.over) connect();
    else lose();
  }
  function connect() {
    hangUp();
    if (run.state === "replaced" || (whileSeen && document.hidden)) return;
    source = new EventSource(`${path}${path.includes("?") ? "&" : "?"}run=${runId}`);
    let opened = false;
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(lose, SILENT_MS);
    };
    heard();
    source.onerror = lose;
    source.addEventListener("run", (event) => {
      const news = JSON.parse(event.data);
      if (news.run !== runId) {
        hangUp();
        return setRun("replaced");
      }
      heard();
      setRun(news.state, news.detail);
      if (!opened) open?.();
      opened = true;
    });
    for (const [name, handler] of Object.entries(handlers)) {
      source.addEventListener(name, (event) => {
        heard();
        handler(JSON.parse(event.data));
      });
    }
  }
  if (whileSeen) document.addEventListener("visibilitychange", connect);
  connect();
}

/** Plays a picture stream in an <img> while the tab is in view, so a hidden tab costs the server nothing. */
export function watch(image, path) {
  let plays = 0;
  let lost = false;
  const update = () => {
    if (run.over) return;
    if (document.hidden) image.removeAttribute("src");
    else image.src = `${path}${path.includes("?") ? "&" : "?"}play=${plays++}`;
  };
  document.addEventListener("visibilitychange", update);
  onRun(({ state }) => {
    if (lost && state !== "lost") update();
    lost = state === "lost";
  });
  // Begun any earlier, a stream with no picture yet would keep the page loading.
  if (document.readyState === "complete") update();
  else addEventListener("load", update);
}

/** Makes an element. Strings among the children stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
