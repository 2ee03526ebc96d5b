// One concept: its ranking, the shots worth labelling next, and its models.

import * as api from "./api.js";
import { ask, button, empty, field, fill, h, key } from "./dom.js";
import { count, decimal, link } from "./format.js";
import { Grid, pagesOf } from "./grid.js";
import * as labels from "./labels.js";
import { modelsTab } from "./models.js";
import { labelCounts } from "./page-concepts.js";
import { isBusy, train } from "./tasks.js";

const SUGGESTIONS = 24;
const TABS = {
  ranking: "Ranking",
  suggestions: "Label next",
  holdout: "Measure",
  models: "Models",
};
const HINTS = {
  suggestions: "The labels that would teach it most. Mark them, and retrain for more.",
  holdout:
    "Hold-out shots, drawn at random. Their labels are never trained on, so the next retraining reports a fair AP.",
};
const FORMATS = {
  Tables: { csv: "CSV", json: "JSON", parquet: "Parquet" },
  "For editing": {
    edl: "EDL",
    otio: "OpenTimelineIO",
    vtt: "WebVTT",
    "vtt-zip": "WebVTT, a track for each video",
  },
  Pictures: { sheet: "Contact sheet", clips: "Clips, in a zip", reel: "Highlight reel" },
};

export async function conceptPage({ query, signal }) {
  await labels.sent();
  const concept = await api.get("concept", { concept: query.concept });
  const { name, model_version } = concept;
  const tab = Object.hasOwn(TABS, query.tab) ? query.tab : "ranking";

  const facts = h("p.muted", summary(concept));
  const recount = async () => fill(facts, summary(await api.get("concept", { concept: name })));
  labels.events.addEventListener("saved", recount, { signal });
  const actions = h(
    "div.actions",
    model_version && button("button", "Export", () => askExport(name)),
    button(
      "button.primary",
      [model_version ? "Retrain now" : "Train now", tab !== "models" && key("R")],
      () => train(name),
    ),
  );
  const tabs = Object.entries(TABS).map(([each, label]) =>
    h(
      "a",
      {
        href: link("concept", { concept: name, tab: each }),
        "aria-current": each === tab && "page",
      },
      label,
    ),
  );
  return [
    h("header.page", h("div.grow", h("h1", name), facts), actions),
    h("nav.tabs", { "aria-label": "Views of the concept" }, tabs),
    await (tab === "models" ? modelsTab(concept) : shotsTab(name, tab, signal)),
  ];
}

function summary(concept) {
  const { text, model_version, holdout_ap, detectors } = concept;
  const model = model_version
    ? `version ${model_version}, ${count(detectors, "detector")}`
    : "not trained yet";
  const ap = holdout_ap != null && `hold-out AP ${decimal(holdout_ap)}`;
  return [text && `“${text}”`, labelCounts(concept), model, ap].filter(Boolean).join(" · ");
}

async function shotsTab(concept, tab, signal) {
  const browse = h(
    "a.button",
    { href: link("shots", { concept }) },
    "Label shots from the whole collection",
  );
  let load = (n, offset) => api.get("ranking", { concept, n, offset });
  let advice = "Mark right shots in three videos or more, then train.";
  if (tab !== "ranking") {
    advice = "Every shot that would do has a label.";
    const refused = (error) =>
      error.status === 400 || error.status === 404
        ? ((advice = error.message), [])
        : Promise.reject(error);
    load = pagesOf(
      await api
        .get("labels/suggestions", { concept, n: SUGGESTIONS, holdout: tab === "holdout" })
        .catch(refused),
    );
  }
  const grid = new Grid({ load, concept, signal });
  await grid.more();
  if (!grid.shot && isBusy())
    return empty("No ranking yet", h("p", "It will appear here when training ends."));
  if (!grid.shot)
    return empty(
      tab === "ranking" ? "No ranking yet" : "Nothing to suggest",
      h("p", advice),
      browse,
    );
  return [HINTS[tab] && h("p.muted", HINTS[tab]), grid.element];
}

function askExport(concept) {
  const options = (formats) =>
    Object.entries(formats).map(([value, label]) => h("option", { value }, label));
  const groups = Object.entries(FORMATS).map(([label, formats]) =>
    h("optgroup", { label }, options(formats)),
  );
  ask(
    `Export ${concept}`,
    "Download",
    (chosen) => api.download("export", { concept, ...chosen }),
    field(
      "Format",
      h("select", { name: "format" }, groups),
      "Clips and reels are encoded first, which takes a while.",
    ),
    field(
      "Best shots",
      h("input", { name: "n", type: "number", min: 1, max: 2000, value: 100, required: true }),
    ),
  );
}
