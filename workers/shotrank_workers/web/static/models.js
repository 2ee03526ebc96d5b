// A concept's versions: their AP, their detectors, and which one is active.

import * as api from "./api.js";
import { ask, button, empty, field, h, table } from "./dom.js";
import { decimal, link, moment } from "./format.js";
import { promote, rollBack } from "./tasks.js";

export async function modelsTab({ name: concept }) {
  const models = await api.get("models", { concept });
  const manage = h(
    "div.actions",
    button("button", "Rename", () => askRename(concept)),
    button("button.danger", "Remove", () => askRemove(concept)),
  );
  if (!models.length)
    return empty("No model yet", h("p", "Each training adds a version here."), manage);

  const row = ({ version, state, reason, detectors, holdout_ap, trained_at }) => [
    h("strong", version),
    [
      h(`span.state.${state}`, state === "rejected" ? "set aside" : state),
      reason && h("p.muted", reason),
    ],
    decimal(holdout_ap, 3),
    h(
      "ul.chips",
      detectors.map((name) => h("li", name)),
    ),
    h("span.nowrap", moment(trained_at)),
    ["inactive", "rejected"].includes(state) &&
      button("button", "Promote", () => promote(concept, version)),
  ];
  const back =
    models.length > 1 &&
    button("button", "Roll back", () => rollBack(concept), {
      title: "Return to the model that the active one replaced",
    });
  return [
    models.some((model) => model.holdout_ap != null) && chart(models),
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

function chart(models) {
  const bar = ({ version, state, holdout_ap }) =>
    h(
      `li.${state}`,
      { "--share": holdout_ap ?? 0 },
      h("strong", decimal(holdout_ap)),
      h("span.bar"),
      h("span.muted", `v${version}`),
    );
  const note = h(
    "p.muted",
    "Each version is measured on the labels that were held out when it was trained.",
  );
  return h(
    "section.panel",
    h("h2", "Hold-out AP by version"),
    note,
    h("ol.chart", models.slice(-24).map(bar)),
  );
}

function askRename(concept) {
  const rename = async ({ new_name }) => {
    const { name } = await api.patch("concept", { concept, new_name });
    location.replace(link("concept", { concept: name, tab: "models" }));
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
