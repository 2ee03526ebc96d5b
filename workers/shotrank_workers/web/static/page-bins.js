// Every bin, with the way to make, rename and delete one.

import * as api from "./api.js";
import { bin, choose, makeBin, removeBin, renameBin } from "./bins.js";
import { ask, button, empty, field, h } from "./dom.js";
import { clock, count, isSameName, link } from "./format.js";
import { changed, redraw, watch } from "./watch.js";

export async function binsPage({ signal }) {
  const place = h("div");
  const update = async () => redraw(place, list, await api.get("bins"), bin.name);
  await update();
  bin.addEventListener("change", watch(update, { signal }), { signal });
  const about = h("p.muted", "Shots and moments that you have picked, in your order.");
  return [
    h(
      "header.page",
      h("div.grow", h("h1", "Bins"), about),
      button("button.primary.changes", "New bin", askNew),
    ),
    place,
  ];
}

export const totals = (picks, duration_s) => `${count(picks, "pick")} · ${clock(duration_s)}`;

export const howToPick = () => [
  h(
    "p.changes",
    "Add a shot or a moment to a bin with its ☆ button, in any list or while it plays.",
  ),
  h("a.button", { href: link("shots") }, "Browse shots"),
];

function list(bins, current) {
  const row = ({ name, picks, duration_s }) =>
    h(
      "li.row",
      h(
        "div.grow",
        h("h2", h("a", { href: link("bin", { bin: name }) }, name)),
        h("p.muted", totals(picks, duration_s)),
      ),
      h(
        "div.actions.changes",
        name === current
          ? h("span.state.active", "Picks go here")
          : button("button.quiet", "Pick into it", () => choose(name)),
        button("button.quiet", "Rename", () => askRename(name)),
        button("button.quiet.danger", "Delete", () => askDelete(name, picks)),
      ),
    );
  return bins.length ? h("ul.panel.bins", bins.map(row)) : empty("No bins yet", howToPick());
}

const nameField = (value) =>
  field(
    "Name",
    h("input", { name: "name", value, required: true, maxlength: 200, autocomplete: "off" }),
  );

function askNew() {
  const make = async ({ name }) => {
    const taken = (await api.get("bins")).find((it) => isSameName(it.name, name));
    if (taken) throw new Error(`There is a bin “${taken.name}” already. Choose another name.`);
    await makeBin(name);
  };
  ask("New bin", "Create", make, nameField(), h("p.muted", "Picks will go to it."));
}

export function askRename(old, then = changed) {
  const rename = async ({ name }) => then(await renameBin(old, name));
  ask(`Rename ${old}`, "Rename", rename, nameField(old));
}

export function askDelete(name, picks, then = changed) {
  const words = `Its ${count(picks, "pick")} cannot be brought back. The footage stays.`;
  ask(`Delete ${name}?`, "Delete", () => removeBin(name).then(then), picks > 0 && h("p", words));
}
