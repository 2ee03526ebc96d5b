// Messages that stay until they are dismissed or no longer true. They lie along the bottom of the
// window, where their coming and going moves no shot.

import { button, fill, h, key, onKeys } from "./dom.js";

const area = document.getElementById("notices");

new ResizeObserver(() =>
  document.documentElement.style.setProperty("--notices", `${area.offsetHeight}px`),
).observe(area);

/** Fill a notice and show it. `tone` is "done", "failed" or "pending". */
export function say(notice, tone, ...content) {
  notice.className = `notice ${tone}`;
  if (!notice.isConnected) area.append(notice);
  return fill(notice, content);
}

export function announce(tone, content, notice = h("div")) {
  const dismiss = button("button.quiet", "Dismiss", () => notice.remove());
  return say(notice, tone, h("div.grow", content), dismiss);
}

// What went well is old news on another page. Anything else waits to be read.
addEventListener("hashchange", () => area.querySelectorAll(".done").forEach((old) => old.remove()));

/** Have the current page read its data again. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/**
 * Shots that moved under someone's fingers would get each other's labels. A page that has newer
 * ones therefore only offers them, through the function that this returns.
 */
export function offering(signal) {
  const notice = h("div");
  onKeys({ s: () => notice.isConnected && refresh() }, signal);
  signal.addEventListener("abort", () => notice.remove());
  return (text, verb) => {
    if (!text || signal.aborted) return notice.remove();
    if (notice.isConnected && notice.firstChild.textContent === text) return;
    say(notice, "pending", h("p.grow", text), button("button.primary", [verb, key("S")], refresh));
  };
}
