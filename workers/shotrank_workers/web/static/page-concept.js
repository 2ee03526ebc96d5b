// One concept: its ranking, moments and threshold, the shots worth labelling next, and its models.

import * as api from "./api.js";
import { button, empty, fill, h, key, onKeys } from "./dom.js";
import { openExport } from "./exporting.js";
import { filterBar, filteredOut, ifFilters, isFiltered } from "./filters.js";
import { decided, link, measured, wholly } from "./format.js";
import { followName, Grid, pagesOf } from "./grid.js";
import * as labels from "./labels.js";
import { modelsTab } from "./models.js";
import { offering, refresh } from "./notices.js";
import { describeConcept } from "./page-concepts.js";
import { asParams, pageOf } from "./query.js";
import { train } from "./tasks.js";
import { thresholdTab } from "./threshold.js";
import { redraw, watch } from "./watch.js";

const SUGGESTIONS = 24;
const TABS = {
  ranking: "Ranking",
  moments: "Moments",
  threshold: "Threshold",
  suggestions: "Label next",
  holdout: "Measure",
  models: "Models",
};
const HINTS = {
  moments: "Every stretch in which it is judged present, the surest first.",
  suggestions: "The labels that would teach it most. Mark them, and retrain for more.",
  holdout:
    "Hold-out shots, drawn at random. Their labels are never trained on, so the next retraining reports a fair AP.",
};
const LISTS = ["ranking", "moments"];
const PANELS = { threshold: thresholdTab, models: modelsTab };

export async function conceptPage(visit) {
  const { query, signal } = visit;
  let { labeller, concept } = await labels.find(query.concept);
  concept ??= await labeller.concept(); // For the server's own refusal.
  const tab = Object.hasOwn(TABS, query.tab) ? query.tab : "ranking";
  const offer = offering(signal);
  const [title, facts, accuracy] = [h("h1", concept.name), h("p.muted"), h("p.muted.accuracy")];
  const decisions = h("p.muted.decisions");
  followName(labeller, visit, () => {
    fill(title, labeller.name);
    document.title = `${labeller.name} · shotrank`;
  });

  const grid = Object.hasOwn(PANELS, tab) ? null : await shotsOf(labeller, tab, offer, visit);
  // The version behind the shots on screen, which stay as they are until the user asks.
  const shown = grid?.shot?.model_version ?? concept.model_version;
  const exportable = () => (tab === "ranking" ? shown : concept.model_version);
  const filters = asParams(tab === "ranking" ? query : {});
  const exportIt = () =>
    openExport({ concept: labeller.name, model_version: exportable(), filters });
  // A ranking has its own, beside its filters.
  const exporter = button("button", "Export", exportIt);
  const hasBar = tab === "ranking" && Boolean(concept.model_version);
  const verb = h("span");
  const describe = () => {
    const { text, model_version } = concept;
    fill(facts, text && `“${text}” · `, describeConcept(concept));
    fill(verb, model_version ? "Retrain now" : "Train now");
    exporter.hidden = !model_version || tab === "ranking";
  };

  let measuredFor;
  const measure = async () => {
    const state = JSON.stringify(concept);
    if (!concept.model_version || state === measuredFor) return;
    const result = await api.get("evaluation", { concept: labeller.name });
    fill(accuracy, measured(result));
    fill(decisions, decided(result));
    measuredFor = state;
  };
  const update = async () => {
    const { model_version: before, threshold } = concept;
    concept = await labeller.concept();
    if (signal.aborted) return;
    describe();
    const active = concept.model_version;
    if (active !== before) {
      measuredFor = null;
      fill(accuracy);
      fill(decisions);
    }
    const moved = concept.threshold !== threshold;
    if (active !== before || moved) remeasure();
    if (["models", "holdout"].includes(tab)) return;
    if (active === shown && active !== before) return offer(null);
    if (active === shown)
      return moved && grid && offer("The threshold has moved.", "Show the result");
    if (grid ? !grid.shot : !shown) return refresh(); // There is nothing here that a key could be meant for.
    const from = shown ? `are from version ${shown}` : "were drawn before any training";
    offer(`These shots ${from}. Version ${active} is now active.`, "Show the result");
  };
  const remeasure = watch(measure, { signal });
  labeller.addEventListener("saved", watch(update, { signal }), { signal });
  describe();
  remeasure();

  const retrain = () => train(labeller.name);
  if (tab !== "models") onKeys({ r: () => title.isConnected && retrain() }, signal);
  const actions = h(
    "div.actions",
    exporter,
    button("button.primary.changes", [verb, tab !== "models" && key("R")], retrain),
  );
  const tabs = Object.entries(TABS).map(([each, label]) =>
    h(
      each === "holdout" ? "a.changes" : "a", // A draw of hold-out shots is noted.
      {
        href: link("concept", { concept: concept.name, tab: each }),
        "aria-current": each === tab && "page",
      },
      label,
    ),
  );
  const content = () => {
    if (!grid) return PANELS[tab](labeller, signal);
    if (!grid.shot && hasBar && isFiltered(query)) return filteredOut(visit, grid.refusal);
    if (!grid.shot) return noShots(labeller, tab, grid.refusal, signal);
    return [HINTS[tab] && h("p.muted", HINTS[tab]), grid.element];
  };
  return [
    h("header.page", h("div.grow", title, facts, accuracy, decisions), actions),
    h("nav.tabs", { "aria-label": "Views of the concept" }, tabs),
    hasBar && filterBar(visit, grid.shot && exportIt),
    await content(),
  ];
}

/** The tab's grid, with its first page added. Its `refusal` says why there are no shots. */
async function shotsOf(labeller, tab, offer, visit) {
  const { signal } = visit;
  let load = listOf(labeller, tab, visit.query);
  let refusal, onEnd;
  if (!LISTS.includes(tab)) {
    const query = { concept: labeller.name, n: SUGGESTIONS, holdout: tab === "holdout" };
    const refused = (error) =>
      [400, 404].includes(error.status) ? ((refusal = error.message), []) : Promise.reject(error);
    const shots = await api.get("labels/suggestions", query).catch(refused);
    // AP is measured on whole shots, by someone who has not been told what the model thinks.
    load = pagesOf(query.holdout ? shots.map((it) => ({ ...wholly(it), present: null })) : shots);
    onEnd = () => offer("That was the last of these shots.", "Show more");
  }
  const grid = new Grid({ load, labeller, signal, onEnd });
  grid.refusal = (await grid.more().catch(ifFilters(visit.query))) ?? refusal;
  return grid;
}

const asStretch = ({ start_s, end_s, ...moment }) => ({
  ...moment,
  start_s,
  end_s,
  present: true,
  stretch: end_s > start_s ? { start_s, end_s } : undefined,
});

/** Pages of one model's ranking or moments. They end where a newer model would have to go on. */
function listOf(labeller, path, query) {
  let version;
  return async (n, offset, last) => {
    const concept = labeller.name;
    const page = await (path === "ranking"
      ? pageOf(path, { concept }, query, n, last)
      : api.get(path, { concept, n, offset }));
    version ??= page[0]?.model_version;
    const own = page.filter(({ model_version }) => model_version === version);
    return path === "moments" ? own.map(asStretch) : own;
  };
}

async function noShots(labeller, tab, refusal, signal) {
  const href = link("shots", { concept: labeller.name });
  const browse = h("a.button.changes", { href }, "Label shots from the whole collection");
  if (tab === "moments") {
    const href = link("concept", { concept: labeller.name, tab: "threshold" });
    const why = "Nothing reaches the threshold, or there is no model yet.";
    return empty("No moments", h("p", why), h("a.button", { href }, "See what comes nearest"));
  }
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
