// The first page: every concept with its best shots, or else how to begin.

import * as api from "./api.js";
import { button, fill, h } from "./dom.js";
import { newConcept } from "./examples.js";
import { count, decimal, link, viewUrl } from "./format.js";
import { train } from "./tasks.js";

const BEST_SHOWN = 3;
const FILTER_FROM = 12;

export async function conceptsPage({ signal }) {
  const [concepts, status] = await Promise.all([api.get("concepts"), api.get("status")]);
  if (!concepts.length) return welcome(status);

  // With hundreds of concepts, only those in sight fetch their shots.
  const inSight = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      inSight.unobserve(target);
      showBest(target);
    }
  });
  signal.addEventListener("abort", () => inSight.disconnect());
  const cards = concepts.map(card);
  cards.filter((_, at) => concepts[at].model_version).forEach((each) => inSight.observe(each));

  const oninput = ({ target }) => {
    for (const each of cards)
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
    button("button", "Retrain all", () => train()),
    button("button.primary", "New concept", () => newConcept()),
  );
  const summary = `${count(concepts.length, "concept")} over ${count(status.shots, "shot")} of ${count(status.videos, "video")}`;
  return [
    h("header.page", h("div.grow", h("h1", "Concepts"), h("p.muted", summary)), actions),
    h("ul.cards", cards),
  ];
}

export const labelCounts = ({ positives, negatives }) =>
  `${positives.toLocaleString("en")} right, ${negatives.toLocaleString("en")} wrong`;

function card(concept) {
  const { name, model_version, holdout_ap, detectors } = concept;
  const ap =
    holdout_ap != null &&
    h(
      "span.ap",
      { title: "Average precision on hold-out labels" },
      h("small", "AP "),
      decimal(holdout_ap),
    );
  const model = model_version
    ? `version ${model_version}, ${count(detectors, "detector")}`
    : "not trained yet";
  const content = [
    h("div.best"),
    h("div.row", h("h2.grow", name), ap),
    h("p.muted", `${labelCounts(concept)} · ${model}`),
  ];
  return h(
    "li",
    { "data-concept": name },
    h("a.card", { href: link("concept", { concept: name }) }, content),
  );
}

async function showBest(card) {
  const best = await api.get("ranking", { concept: card.dataset.concept, n: BEST_SHOWN });
  fill(
    card.querySelector(".best"),
    best.map((shot) => h("img", { src: viewUrl(shot), alt: "" })),
  );
}

function welcome({ shots, videos }) {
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
      "ol.steps",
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
