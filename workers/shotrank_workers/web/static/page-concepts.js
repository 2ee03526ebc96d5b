// The first page: every concept with its best shots, or else how to begin.

import * as api from "./api.js";
import { button, fill, h } from "./dom.js";
import { newConcept } from "./examples.js";
import { count, link, measured, viewUrl } from "./format.js";
import { offering } from "./notices.js";
import { train } from "./tasks.js";
import { redraw, watch } from "./watch.js";

const BEST_SHOWN = 3;
const FILTER_FROM = 12;
const UPDATE_MS = 15_000;

export async function conceptsPage({ signal }) {
  const [concepts, status] = await Promise.all([api.get("concepts"), api.get("status")]);
  if (!concepts.length) return beginning(status, signal);

  const cards = new Map(concepts.map(({ name }) => [name, h("li", { "data-concept": name })]));
  const offer = offering(signal);
  // With hundreds of concepts, only those in sight fetch their shots, and are measured in turn.
  let measuring = Promise.resolve();
  const inSight = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      inSight.unobserve(target);
      showBest(target);
      measuring = measuring.then(() => signal.aborted || showAccuracy(target));
    }
  });
  signal.addEventListener("abort", () => inSight.disconnect());
  const render = (concept) => {
    if (concept.model_version) inSight.observe(cards.get(concept.name));
    return card(concept);
  };
  const draw = (all) => {
    const known = all.filter(({ name }) => cards.has(name));
    for (const concept of known) redraw(cards.get(concept.name), render, concept);
    const same = known.length === cards.size && all.length === cards.size;
    offer(!same && "Concepts have been added, renamed or removed.", "Show them");
  };
  draw(concepts);
  watch(async () => draw(await api.get("concepts")), { signal, everyMs: UPDATE_MS });

  const oninput = ({ target }) => {
    for (const each of cards.values())
      each.hidden = !each.dataset.concept.toLowerCase().includes(target.value.toLowerCase());
  };
  const actions = h(
    "div.actions",
    concepts.length >= FILTER_FROM &&
      h("input", {
        type: "search",
        placeholder: "Filter",
        "aria-label": "Filter concepts",
        oninput,
      }),
    button("button.changes", "Retrain all", () => train()),
    button("button.primary.changes", "New concept", () => newConcept()),
  );
  const summary = `${count(concepts.length, "concept")} over ${count(status.shots, "shot")} of ${count(status.videos, "video")}`;
  return [
    h("header.page", h("div.grow", h("h1", "Concepts"), h("p.muted", summary)), actions),
    h("ul.cards", [...cards.values()]),
  ];
}

export function describeConcept({ positives, negatives, model_version, detectors }) {
  const model = model_version
    ? `version ${model_version}, ${count(detectors, "detector")}`
    : "not trained yet";
  return `${positives.toLocaleString("en")} right, ${negatives.toLocaleString("en")} wrong · ${model}`;
}

function card(concept) {
  return h(
    "a.card",
    { href: link("concept", { concept: concept.name }) },
    h("div.best"),
    h("h2", concept.name),
    h("p.muted", describeConcept(concept)),
    h("p.muted.accuracy"),
  );
}

async function showAccuracy(card) {
  const place = card.querySelector(".accuracy");
  const evaluation = api.get("evaluation", { concept: card.dataset.concept });
  fill(place, await evaluation.then(measured, ({ message }) => `Not measured. ${message}`));
}

async function showBest(card) {
  const best = await api.get("ranking", { concept: card.dataset.concept, n: BEST_SHOWN });
  fill(
    card.querySelector(".best"),
    best.map((shot) => h("img", { src: viewUrl(shot), alt: "" })),
  );
}

function beginning(status, signal) {
  const place = h("div");
  const draw = ({ shots, videos }) => redraw(place, welcome, shots, videos);
  const offer = offering(signal);
  const update = async () => {
    const now = await api.get("status");
    draw(now);
    offer(now.concepts && "There are concepts now.", "Show them");
  };
  watch(update, { signal });
  return draw(status);
}

function welcome(shots, videos) {
  const step = (title, text, ...actions) =>
    h("li", h("h2", title), h("p.muted", text), h("div.actions", actions));
  const go = (page, label, next) =>
    h(next ? "a.button.primary" : "a.button", { href: link(page) }, label);
  const footage = shots
    ? `${count(videos, "video")} so far, cut into ${count(shots, "shot")}.`
    : "Upload videos or photos. Each video is cut into shots.";
  return h(
    "div.welcome",
    h("h1", "Find the best shots of anything"),
    h(
      "p.muted",
      "Show shotrank what you are looking for, and it ranks every shot in the collection.",
    ),
    h(
      "ol.steps.changes",
      step("Add footage", footage, go("footage", "Add footage", !shots)),
      step(
        "Start a concept",
        "Pick a few example shots, or describe it in words.",
        shots > 0 && [
          go("shots", "Pick examples", true),
          button("button", "Describe it", () => newConcept()),
        ],
      ),
      step(
        "Correct it, and take it away",
        "Mark shots right or wrong with one key each, retrain, and export the ranking.",
      ),
    ),
  );
}
