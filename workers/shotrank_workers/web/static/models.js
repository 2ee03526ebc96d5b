// A concept's versions: their AP, their detectors, and which one is active.

import * as api from "./api.js";
import { ask, button, empty, field, h, table } from "./dom.js";
import { count, decided, decimal, evidence, link, moment } from "./format.js";
import { promote, rollBack } from "./tasks.js";
import { changed, redraw, watch } from "./watch.js";

// An old version may need features computed again, so only the newest are measured unasked.
const MEASURED = 8;

export async function modelsTab(labeller, signal) {
  const place = h("div.stack");
  const [results, asked] = [{}, new Set()];
  let models;
  const measure = (version) => (asked.add(version), measureNext());
  const render = () => versions(labeller, models, results, measure);
  const draw = () => redraw(place, render, labeller.name, models, results);
  const update = async () => {
    models = await api.get("models", { concept: labeller.name });
    for (const [age, { version, state }] of models.toReversed().entries())
      if (age < MEASURED || state === "active") asked.add(version);
    draw();
    measureNext();
  };
  let measuring;
  const measureNext = async () => {
    if (measuring) return;
    measuring = true;
    for (const version of asked) {
      if (signal.aborted || (results[version] && !results[version].mayPass)) continue;
      const query = { concept: labeller.name, version };
      results[version] = await api
        .get("evaluation", query)
        .catch(({ message, mayPass }) => ({ message, mayPass }));
      draw();
    }
    measuring = false;
  };
  await update();
  watch(update, { signal });
  return place;
}

function versions(labeller, models, results, measure) {
  const concept = labeller.name;
  const manage = h(
    "div.actions.changes",
    button("button", "Rename", () => askRename(labeller)),
    button("button.danger", "Remove", () => askRemove(concept)),
  );
  if (!models.length)
    return empty("No model yet", h("p", "Each training adds a version here."), manage);

  const accuracy = (version) => {
    const result = results[version];
    if (!result) return button("button.link", "Measure", () => measure(version));
    return [
      decimal(result.ap, 3),
      h("p.muted", result.message ?? evidence(result)),
      h("p.muted", decided(result)),
    ];
  };
  const row = ({ version, state, reason, detectors, trained_at, positives, scenes }) => [
    h("strong", version),
    [
      h(`span.state.${state}`, state === "rejected" ? "set aside" : state),
      reason && h("p.muted", reason),
    ],
    accuracy(version),
    h(
      "ul.chips",
      detectors.map((name) => h("li", name)),
    ),
    [
      h("span.nowrap", moment(trained_at)),
      positives > 0 &&
        h("p.muted", `From ${count(positives, "positive")} in ${count(scenes, "scene")}`),
    ],
    ["inactive", "rejected"].includes(state) &&
      button("button.changes", "Promote", () => promote(concept, version)),
  ];
  const back =
    models.length > 1 &&
    button("button.changes", "Roll back", () => rollBack(concept), {
      title: "Return to the model that the active one replaced",
    });
  return [
    chart(models, results),
    h(
      "section.panel.versions",
      h("div.row", h("h2.grow", "Versions"), back),
      table(
        ["Version", "State", "Hold-out AP", "Selected detectors", "Trained", ""],
        models.toReversed().map(row),
      ),
    ),
    manage,
  ];
}

function chart(models, results) {
  const bar = ({ version, state }) => {
    const { ap, positives, shots } = results[version] ?? {};
    return h(
      `li.${state}`,
      { "--share": ap ?? 0 },
      h("strong", decimal(ap)),
      h("span.bar"),
      h("span", `v${version}`),
      h("small.accuracy.nowrap", shots != null && `${positives} of ${shots}`),
    );
  };
  const note = h(
    "p.muted",
    "Each version is measured on today's hold-out shots, less any that it trained on. Below it is how many of those are right.",
  );
  return h(
    "section.panel",
    h("h2", "Hold-out AP by version"),
    note,
    h("ol.chart", models.slice(-MEASURED).map(bar)),
  );
}

function askRename(labeller) {
  const concept = labeller.name;
  const rename = async ({ new_name }) => {
    const { name } = await api.patch("concept", { concept, new_name });
    labeller.adopt(name);
    changed();
  };
  ask(
    `Rename ${concept}`,
    "Rename",
    rename,
    field("Name", h("input", { name: "new_name", value: concept, required: true, maxlength: 200 })),
  );
}

function askRemove(concept) {
  const remove = async () => (await api.remove("concept", { concept }), location.replace(link("")));
  ask(
    `Remove ${concept}?`,
    "Remove",
    remove,
    h(
      "p",
      "Its models and its ranking go. Its labels are kept, and come back if the name is used again.",
    ),
  );
}
