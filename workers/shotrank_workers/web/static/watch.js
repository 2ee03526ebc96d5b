// Keeps what a page says true by asking the server again, and says so when it cannot.

import { ask, button, fill, h } from "./dom.js";
import { say } from "./notices.js";
import { signIn, tokenField } from "./session.js";

const EVERY_MS = 4000;
const RETRY_MS = 1000;
const PATIENCE_MS = 10_000;

const troubles = new Map();
const warning = h("div");
let reported;

/** Have every watcher look now. */
export const changed = () => dispatchEvent(new Event("changed"));
document.addEventListener("visibilitychange", changed);

/** Run `update` now and then until `signal` aborts. Returns a function that runs it at once. */
export function watch(update, { signal, everyMs = EVERY_MS } = {}) {
  let timer, running, again;
  const run = async () => {
    if (signal?.aborted || document.hidden) return;
    if (running) return void (again = true);
    [running, again] = [true, false];
    clearTimeout(timer);
    const slow = setTimeout(note, PATIENCE_MS, new Error("The server is not answering."));
    await update().then(() => note(), note);
    clearTimeout(slow);
    running = false;
    timer = setTimeout(run, again ? 0 : troubles.has(run) ? RETRY_MS : everyMs);
  };
  const note = (error) => {
    if (error && !signal?.aborted) troubles.set(run, error);
    else troubles.delete(run);
    report();
  };
  timer = setTimeout(run, everyMs);
  addEventListener("changed", run, { signal });
  signal?.addEventListener("abort", () => note());
  return run;
}

function report() {
  const errors = [...troubles.values()];
  const error = errors.find(({ status }) => status === 401) ?? errors[0];
  if (error?.message === reported) return;
  reported = error?.message;
  document.body.classList.toggle("out-of-touch", Boolean(error));
  if (!error) return warning.remove();
  if (error.status !== 401)
    return say(warning, "failed", h("p", h("strong", "This page is out of date. "), error.message));
  const again = async (given) => (await signIn(given), changed());
  const open = button("button.primary", "Sign in", () =>
    ask("Sign in", "Sign in", again, tokenField()),
  );
  say(warning, "failed", h("strong.grow", "You are signed out."), open);
}

const shown = new WeakMap();

/** Fill a place with `render(...data)`, unless it shows just that, so that focus and selections last. */
export function redraw(place, render, ...data) {
  const summary = JSON.stringify([render.name, data]);
  if (shown.get(place) !== summary) fill(place, render(...data));
  shown.set(place, summary);
  return place;
}
