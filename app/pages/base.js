// The browser's side of app/web. A page's module does: import { post, listen } from "./base.js";

const token = document.querySelector("meta[name=token]").content;

// The server has set a cookie by now. Keep the token out of bookmarks and shared screens.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

let noticeTimer;

/** Shows a line at the foot of the page for a few seconds. */
export function notify(text) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), 6000);
}

async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.headers.get("Content-Type")?.includes("json") ? response.json() : null;
}

/** Fetches JSON. A refusal throws an Error that holds the server's reason. */
export const get = (path) => ask(path);

/** Sends JSON with the token, and returns the answer as `get` does. */
export const post = (path, body = {}) =>
  ask(path, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

/** Calls `handlers[name](data)` for each server-sent event, and `handlers.open()` at each connection. */
export function listen(path, { open, ...handlers }) {
  const source = new EventSource(path);
  const show = (text, tone) => {
    const badge = document.getElementById("connection");
    if (badge) Object.assign(badge, { textContent: text, className: `badge ${tone}`, hidden: false });
  };
  source.onopen = () => {
    show("connected", "good");
    open?.();
  };
  source.onerror = () => show("not connected", "bad");
  for (const [name, handler] of Object.entries(handlers)) {
    source.addEventListener(name, (event) => handler(JSON.parse(event.data)));
  }
  return source;
}

/** Plays a picture stream in an <img> while the tab is in view, so a hidden tab costs the server nothing. */
export function watch(image, path) {
  const update = () => (document.hidden ? image.removeAttribute("src") : (image.src = path));
  document.addEventListener("visibilitychange", update);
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
