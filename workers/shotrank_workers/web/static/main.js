// Shows the page that the address names, and keeps the bar above it up to date.

import * as api from "./api.js";
import { button, empty, fill, form, h, isTyping, onKeys, toast } from "./dom.js";
import { link } from "./format.js";
import { alertsPage } from "./page-alerts.js";
import { binPage } from "./page-bin.js";
import { binsPage } from "./page-bins.js";
import { conceptPage } from "./page-concept.js";
import { conceptsPage } from "./page-concepts.js";
import { footagePage } from "./page-footage.js";
import { shotsPage } from "./page-shots.js";
import { tokensPage } from "./page-tokens.js";
import { videoPage } from "./page-video.js";
import { enter, here } from "./places.js";
import { filtersAlone, readQuery } from "./query.js";
import { sessionControls, showSession, signIn, tokenField } from "./session.js";
import { adoptTrainings } from "./tasks.js";
import { watch } from "./watch.js";

/** Each page, and the section it belongs to. A page takes a visit and gives nodes. */
const PAGES = new Map([
  ["", [conceptsPage, "concepts"]],
  ["concept", [conceptPage, "concepts"]],
  ["shots", [shotsPage, "shots"]],
  ["bins", [binsPage, "bins"]],
  ["bin", [binPage, "bins"]],
  ["footage", [footagePage, "footage"]],
  ["video", [videoPage, "footage"]],
  ["alerts", [alertsPage, "alerts"]],
  ["tokens", [tokensPage, "tokens"]],
]);

const main = document.querySelector("main");
const search = document.getElementById("search");
let visit;

function address() {
  const { pathname, searchParams } = new URL(location.hash.slice(1) || "/", location.origin);
  return { page: pathname.slice(1), query: readQuery(searchParams) };
}

async function show({ afresh = true } = {}) {
  const linkedTo = !visit && performance.getEntriesByType("navigation")[0].type !== "reload";
  enter({ afresh });
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { page, query } = address();
  const [render, section] = PAGES.get(page) ?? PAGES.get("");
  for (const each of document.querySelectorAll("[data-section]"))
    each.ariaCurrent = each.dataset.section === section ? "page" : null;
  // The page that is being left stays in sight for a while, but must take no label.
  main.inert = main.ariaBusy = true;
  const content = await api
    .setup()
    .then(showSession)
    .then(() => render({ page, query, signal, linkedTo }))
    .catch(explain);
  if (signal.aborted) return;
  fill(main, content);
  main.inert = main.ariaBusy = false;
  document.title = [main.querySelector("h1")?.textContent, "shotrank"].filter(Boolean).join(" · ");
  // The rest of a word that is being typed would become labels.
  if (!isTyping()) (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, here().scrollY ?? 0);
  if (here().scrollY == null)
    main.querySelector(".current:not(:first-child)")?.scrollIntoView({ block: "nearest" });
  dispatchEvent(new Event("shown"));
}

function arrive() {
  search.elements.text.value = address().query.text ?? "";
  show({ afresh: false });
}

function explain(error) {
  if (error.status !== 401)
    return empty(
      "This page cannot be shown",
      h("p", api.causeOf(error)),
      button("button", "Try again", show),
    );
  return form(
    "form.panel.stack.sign-in",
    async (given) => (await signIn(given), location.reload()),
    h("h1", "Sign in"),
    tokenField(),
    h("button.primary", "Sign in"),
  );
}

async function showActivity() {
  const [{ queues }, setup] = await Promise.all([api.get("status"), api.setup(), adoptTrainings()]);
  showSession(setup);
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

search.after(...sessionControls);
search.addEventListener("submit", (event) => {
  event.preventDefault();
  search.elements.text.blur();
  // A search has a subject of its own, so it does not go on labelling this page's concept.
  // Other words for a search keep its filters, but not the shots that steered the old ones.
  const { page, query } = address();
  const kept = page === "shots" && filtersAlone(query);
  location.hash = link("shots", { text: search.elements.text.value, ...kept });
});
onKeys({
  "/": () => {
    document.querySelector("dialog[open]")?.close(); // Nothing behind the viewer takes the focus.
    search.elements.text.focus();
    search.elements.text.select();
  },
});
addEventListener("unhandledrejection", ({ reason }) => toast(api.causeOf(reason)));
addEventListener("hashchange", arrive);
addEventListener("refresh", () => show());
arrive();
watch(showActivity)();
