// Starting a concept: from a description, from shots picked on any page, or from labels alone.

import * as api from "./api.js";
import { ask, button, field, fill, h } from "./dom.js";
import { count, link, viewUrl } from "./format.js";
import { follow, trainingOutcome } from "./tasks.js";

export const picked = new Map();
export const tray = h("div.tray");

export function togglePicked(shot) {
  if (!picked.delete(shot.shot_id)) picked.set(shot.shot_id, shot);
  show();
}

export function newConcept(text) {
  const create = async ({ concept, text }) => {
    if (!text && !picked.size) return void (location.hash = link("shots", { concept }));
    const started = await api.post("concepts", {
      concept,
      text: text || null,
      examples: [...picked.keys()],
    });
    clear();
    location.hash = link("concept", { concept });
    follow(`Starting ${concept}`, () => started, trainingOutcome);
  };
  ask(
    "New concept",
    "Create",
    create,
    field(
      "Name",
      h("input", {
        name: "concept",
        required: true,
        maxlength: 200,
        autocomplete: "off",
        value: text,
      }),
    ),
    field(
      "Description (optional)",
      h("input", {
        name: "text",
        placeholder: "a person skipping rope",
        autocomplete: "off",
        value: text,
      }),
      "Gives a first ranking with no labels. Needs the neural extra.",
    ),
    picked.size
      ? h("div.field", h("span", count(picked.size, "example")), thumbnails(8))
      : h(
          "p.muted",
          "To start from examples, first pick a few shots with X. With neither, you begin by labelling.",
        ),
  );
}

function clear() {
  picked.clear();
  show();
}

function thumbnails(most) {
  return h(
    "div.strip",
    [...picked.values()].slice(-most).map((shot) => h("img", { src: viewUrl(shot), alt: "" })),
  );
}

function show() {
  const start = button("button.primary", `New concept from ${count(picked.size, "example")}`, () =>
    newConcept(),
  );
  fill(tray, picked.size > 0 && [thumbnails(5), start, button("button.quiet", "Clear", clear)]);
  dispatchEvent(new Event("picked"));
}
