// Shows the page that the address names, and keeps the bar above it up to date.

import * as api from "./api.js";
import { button, empty, field, fill, form, h, onKeys, toast } from "./dom.js";
import { link } from "./format.js";
import { conceptPage } from "./page-concept.js";
import { conceptsPage } from "./page-concepts.js";
import { footagePage } from "./page-footage.js";
import { shotsPage } from "./page-shots.js";
import { videoPage } from "./page-video.js";

const ACTIVITY_POLL_MS = 4000;

/** Each page, and the section it belongs to. A page takes a visit and gives nodes. */
const PAGES = new Map([
  ["", [conceptsPage, "concepts"]],
  ["concept", [conceptPage, "concepts"]],
  ["shots", [shotsPage, "shots"]],
  ["footage", [footagePage, "footage"]],
  ["video", [videoPage, "footage"]],
]);

const main = document.querySelector("main");
const search = document.getElementById("search");
let visit;

function address() {
  const { pathname, searchParams } = new URL(location.hash.slice(1) || "/", location.origin);
  return { page: pathname.slice(1), query: Object.fromEntries(searchParams) };
}

async function show() {
  const linkedTo = !visit && performance.getEntriesByType("navigation")[0].type !== "reload";
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { page, query } = address();
  const [render, section] = PAGES.get(page) ?? PAGES.get("");
  for (const each of document.querySelectorAll("[data-section]"))
    each.ariaCurrent = each.dataset.section === section ? "page" : null;
  search.elements.text.value = query.text ?? "";
  main.ariaBusy = true;
  const content = await render({ page, query, signal, linkedTo }).catch(explain);
  if (signal.aborted) return;
  fill(main, content).ariaBusy = false;
  document.title = [main.querySelector("h1")?.textContent, "shotrank"].filter(Boolean).join(" · ");
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function explain(error) {
  if (error.status !== 401)
    return empty(
      "This page cannot be shown",
      h("p", error.message),
      button("button", "Try again", show),
    );
  const signIn = async (given) => (await api.post("session", given), location.reload());
  const token = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const hint = "The SHOTRANK_TOKEN that this server was started with.";
  return form(
    "form.panel.stack.sign-in",
    signIn,
    h("h1", "Sign in"),
    field("Token", token, hint),
    h("button.primary", "Sign in"),
  );
}

async function showActivity() {
  const { queues } = await api.get("status");
  const total = (...names) =>
    queues.reduce((sum, queue) => names.reduce((more, name) => more + queue[name], sum), 0);
  const [busy, failed] = [total("queued", "running"), total("failed")];
  const pill = fill(
    document.getElementById("activity"),
    [busy && `${busy} in the queue`, failed && `${failed} failed`].filter(Boolean).join(", "),
  );
  Object.assign(pill, {
    hidden: !busy && !failed,
    className: failed ? "state failed" : "state pending",
  });
}

async function startBar() {
  const signOut = async () => (await api.remove("session"), location.reload());
  if ((await api.setup()).needs_token) search.after(button("button.quiet", "Sign out", signOut));
  for (; ; await api.pause(ACTIVITY_POLL_MS))
    if (!document.hidden) await showActivity().catch(() => {});
}

search.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = link("shots", {
    text: search.elements.text.value,
    concept: address().query.concept,
  });
});
onKeys({ "/": () => search.elements.text.select() });
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message));
addEventListener("hashchange", show);
addEventListener("refresh", show);
show();
startBar().catch(() => {}); // The page itself says why.
