// One concept: its ranking, the shots worth labelling next, and its models.

import * as api from "./api.js";
import { ask, button, empty, field, fill, h, key, onKeys } from "./dom.js";
import { link, measured } from "./format.js";
import { followName, Grid, pagesOf } from "./grid.js";
import * as labels from "./labels.js";
import { modelsTab } from "./models.js";
import { offering, refresh } from "./notices.js";
import { describeConcept } from "./page-concepts.js";
import { train } from "./tasks.js";
import { redraw, watch } from "./watch.js";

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

export async function conceptPage(visit) {
  const { query, signal } = visit;
  let { labeller, concept } = await labels.find(query.concept);
  concept ??= await labeller.concept(); // For the server's own refusal.
  const tab = Object.hasOwn(TABS, query.tab) ? query.tab : "ranking";
  const offer = offering(signal);
  const [title, facts, accuracy] = [h("h1", concept.name), h("p.muted"), h("p.muted.accuracy")];
  followName(labeller, visit, () => {
    fill(title, labeller.name);
    document.title = `${labeller.name} · shotrank`;
  });

  const grid = tab === "models" ? null : await shotsOf(labeller, tab, offer, signal);
  // The version behind the shots on screen, which stay as they are until the user asks.
  const shown = grid?.shot?.model_version ?? concept.model_version;
  const exportable = () => (tab === "ranking" ? shown : concept.model_version);
  const exporter = button("button", "Export", () => askExport(labeller.name, exportable()));
  const verb = h("span");
  const describe = () => {
    const { text, model_version } = concept;
    fill(facts, text && `“${text}” · `, describeConcept(concept));
    fill(verb, model_version ? "Retrain now" : "Train now");
    exporter.hidden = !model_version;
  };

  let measuredFor;
  const measure = async () => {
    const state = JSON.stringify(concept);
    if (!concept.model_version || state === measuredFor) return;
    fill(accuracy, measured(await api.get("evaluation", { concept: labeller.name })));
    measuredFor = state;
  };
  const update = async () => {
    const before = concept.model_version;
    concept = await labeller.concept();
    if (signal.aborted) return;
    describe();
    const active = concept.model_version;
    if (active !== before) {
      measuredFor = null;
      fill(accuracy);
      remeasure();
    }
    if (!grid || tab === "holdout") return;
    if (active === shown) return active !== before && offer(null);
    if (!grid.shot) return refresh(); // There is nothing here that a key could be meant for.
    const from = shown ? `are from version ${shown}` : "were drawn before any training";
    offer(`These shots ${from}. Version ${active} is now active.`, "Show the result");
  };
  const remeasure = watch(measure, { signal });
  labeller.addEventListener("saved", watch(update, { signal }), { signal });
  describe();
  remeasure();

  const retrain = () => train(labeller.name);
  if (grid) onKeys({ r: () => title.isConnected && retrain() }, signal);
  const actions = h(
    "div.actions",
    exporter,
    button("button.primary", [verb, grid && key("R")], retrain),
  );
  const tabs = Object.entries(TABS).map(([each, label]) =>
    h(
      "a",
      {
        href: link("concept", { concept: concept.name, tab: each }),
        "aria-current": each === tab && "page",
      },
      label,
    ),
  );
  const content = () => {
    if (!grid) return modelsTab(labeller, signal);
    if (!grid.shot) return noShots(labeller, tab, grid.refusal, signal);
    return [HINTS[tab] && h("p.muted", HINTS[tab]), grid.element];
  };
  return [
    h("header.page", h("div.grow", title, facts, accuracy), actions),
    h("nav.tabs", { "aria-label": "Views of the concept" }, tabs),
    await content(),
  ];
}

/** The tab's grid, with its first page added. Its `refusal` says why there are no suggestions. */
async function shotsOf(labeller, tab, offer, signal) {
  let load = rankingOf(labeller);
  let refusal, onEnd;
  if (tab !== "ranking") {
    const query = { concept: labeller.name, n: SUGGESTIONS, holdout: tab === "holdout" };
    const refused = (error) =>
      [400, 404].includes(error.status) ? ((refusal = error.message), []) : Promise.reject(error);
    load = pagesOf(await api.get("labels/suggestions", query).catch(refused));
    onEnd = () => offer("That was the last of these shots.", "Show more");
  }
  const grid = Object.assign(new Grid({ load, labeller, signal, onEnd }), { refusal });
  await grid.more();
  return grid;
}

/** Pages of one model's ranking. It ends where a newer model would have to continue it. */
function rankingOf(labeller) {
  let version;
  return async (n, offset) => {
    const page = await api.get("ranking", { concept: labeller.name, n, offset });
    version ??= page[0]?.model_version;
    return page.filter(({ model_version }) => model_version === version);
  };
}

async function noShots(labeller, tab, refusal, signal) {
  const href = link("shots", { concept: labeller.name });
  const browse = h("a.button", { href }, "Label shots from the whole collection");
  if (tab !== "ranking") {
    const advice = refusal ?? "Every shot that would do has a label.";
    return empty("Nothing to suggest", h("p", advice), browse);
  }
  const place = h("div");
  const render = (inTraining) =>
    inTraining
      ? empty("No ranking yet", h("p.live", "It will appear here when training ends."))
      : empty(
          "No ranking yet",
          h("p", "Mark right shots in three videos or more, then train."),
          browse,
        );
  const own = ({ concepts }) => !concepts.length || concepts.includes(labeller.name);
  const update = async () => redraw(place, render, (await api.get("training")).some(own));
  watch(update, { signal, everyMs: 1000 });
  return update();
}

function askExport(concept, model_version) {
  const options = (formats) =>
    Object.entries(formats).map(([value, label]) => h("option", { value }, label));
  const groups = Object.entries(FORMATS).map(([label, formats]) =>
    h("optgroup", { label }, options(formats)),
  );
  ask(
    `Export ${concept}`,
    "Download",
    (chosen) => api.download("export", { concept, model_version, ...chosen }),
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
