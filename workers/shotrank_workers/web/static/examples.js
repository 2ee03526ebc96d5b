// Starting a concept: from a description, from shots picked on any page, or from labels alone.

import * as api from "./api.js";
import { ask, button, checkbox, field, fill, h } from "./dom.js";
import { count, link, viewUrl } from "./format.js";
import { followTraining } from "./tasks.js";

export const picked = new Map();
export const tray = h("div.tray");

export function togglePicked(shot) {
  if (!picked.delete(shot.shot_id)) picked.set(shot.shot_id, shot);
  show();
}

export function unpick(shots) {
  for (const { shot_id } of shots) picked.delete(shot_id);
  show();
}

export function newConcept(text) {
  const question = h("div");
  const create = async ({ concept, text, extend }) => {
    const existing = !extend && (await api.get("concept", { concept }).catch(api.ifMissing()));
    // A name that a rename gave up is free for a new start, though a label would still follow it.
    const onlyLabels = !text && !picked.size;
    if (existing && (onlyLabels || existing.name.toLowerCase() === concept.trim().toLowerCase())) {
      const replaced = existing.text && `A description replaces its own, “${existing.text}”.`;
      fill(question, checkbox("extend", `Add to ${existing.name}`, replaced));
      throw new Error(
        `There is a concept “${existing.name}” already. Choose another name, or add to it.`,
      );
    }
    if (onlyLabels) return void (location.hash = link("shots", { concept }));
    const { job_id } = await api.post("concepts", {
      concept,
      text: text || null,
      examples: [...picked.keys()],
      extend: Boolean(extend),
    });
    clear();
    location.hash = link("concept", { concept });
    followTraining({ job_id, concepts: [concept] });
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
        oninput: () => fill(question),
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
      "Gives a first ranking with no labels. It is looked for in words, and with the neural extra in pictures.",
    ),
    picked.size
      ? h("div.field", h("span", count(picked.size, "example")), thumbnails(8))
      : h(
          "p.muted",
          "To start from examples, first choose a few shots with their + buttons. With neither, you begin by labelling.",
        ),
    question,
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
