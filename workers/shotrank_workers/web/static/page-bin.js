// One bin: its picks in order, to play, trim, reorder, remove and export.

import * as api from "./api.js";
import { bin, choose, drop, move, readBin, undo } from "./bins.js";
import { button, empty, fill, h, key, keyHint, onKeys } from "./dom.js";
import { openExport } from "./exporting.js";
import { decimal, fileName, isSameName, link, pickUrl, span } from "./format.js";
import { askDelete, askRename, howToPick, totals } from "./page-bins.js";
import { Trimmer } from "./trimmer.js";
import { redraw, watch } from "./watch.js";

const LEGEND = [
  ["↑ ↓", "Choose"],
  ["[ ]", "Earlier or later", { changes: true }],
  ["Space", "Play and trim"],
  ["Del", "Remove", { changes: true }],
  ["Z", "Undo", { changes: true }],
];

/** To open a bin is to work on it, so picks go to it from then on. */
export async function binPage({ query, signal }) {
  const asked = query.bin ?? bin.name;
  const stored = (await api.get("bins")).find(({ name }) => isSameName(name, asked));
  // The bin that picks go to is made by its first.
  if (!stored && asked !== bin.name) throw new Error(`There is no bin “${asked}”.`);
  await choose(stored?.name ?? asked);

  const [summary, place] = [h("p.muted"), h("div")];
  let chosenId, chosenAt;
  const chosen = () =>
    bin.picks.find(({ pick_id }) => pick_id === chosenId) ??
    bin.picks[Math.min(chosenAt ?? 0, bin.picks.length - 1)];
  const mark = (pick = chosen()) => {
    chosenId = pick?.pick_id;
    // A row outlasts its pick's object, which each refresh replaces.
    chosenAt = bin.picks.findIndex(({ pick_id }) => pick_id === chosenId);
    const rows = [...place.querySelectorAll(".picks > li")];
    rows.forEach((row, at) => row.classList.toggle("current", at === chosenAt));
    return rows[chosenAt];
  };
  const trimmer = new Trimmer(mark, signal);
  const all = button("button", "Play all", () => trimmer.open(bin.picks[0], { onward: true }));
  const exporter = button("button.primary", "Export", () => openExport({ bin: bin.name }));
  const render = (picks) =>
    picks.length ? rows(picks, trimmer, mark) : empty("No picks yet", howToPick());
  const draw = () => {
    const length_s = bin.picks.reduce((sum, it) => sum + it.end_s - it.start_s, 0);
    fill(summary, totals(bin.picks.length, length_s));
    all.hidden = exporter.hidden = !bin.picks.length;
    // A row's buttons are made anew when it moves, and the keyboard should stay on them.
    const focused = place.contains(document.activeElement) && document.activeElement.dataset.tool;
    redraw(place, render, bin.picks);
    const row = mark();
    if (focused) row?.querySelector(`[data-tool=${focused}]`).focus();
  };
  bin.addEventListener("change", draw, { signal });
  draw();
  watch(async () => place.querySelector(".dragged") || readBin(), { signal });

  const show = (pick) => {
    document.activeElement.blur();
    mark(pick)?.scrollIntoView({ block: "nearest" });
  };
  const shift = (by) => move(chosen(), (at) => at + by).then(() => show());
  const actions = {
    arrowup: () => show(bin.picks[chosenAt - 1]),
    arrowdown: () => show(bin.picks[chosenAt + 1]),
    "[": () => shift(-1),
    "]": () => shift(1),
    " ": () => trimmer.open(chosen()),
    enter: () => trimmer.open(chosen()),
    delete: () => drop(chosen()),
    backspace: () => drop(chosen()),
  };
  const ifOwn = ([name, action]) => [
    name,
    () => chosen() && !document.querySelector("dialog[open]") && action(),
  ];
  onKeys(Object.fromEntries(Object.entries(actions).map(ifOwn)), signal, place);

  const renamed = () => location.replace(link("bin", { bin: bin.name }));
  const deleted = () => location.replace(link("bins"));
  return [
    h(
      "header.page",
      h("div.grow", h("h1", bin.name), summary),
      h(
        "div.actions",
        stored &&
          button("button.quiet.danger.changes", "Delete", () =>
            askDelete(bin.name, bin.picks.length, deleted),
          ),
        stored && button("button.quiet.changes", "Rename", () => askRename(bin.name, renamed)),
        all,
        exporter,
      ),
    ),
    h(
      "section.shots",
      place,
      h(
        "footer.legend",
        h("div.keys", LEGEND.map(keyHint)),
        button("button.touch.changes", ["Undo last change", key("Z")], undo),
      ),
    ),
  ];
}

function rows(picks, trimmer, mark) {
  let dragged;
  const list = h("ol.picks", { "aria-label": "Picks" });
  const clear = () => list.querySelector(".over")?.classList.remove("over", "above");
  const row = (pick) => {
    const { place, source, shot_id, start_s, end_s, concept, wrong, keys } = pick;
    const tool = (name, label, title, action, disabled) => {
      const attributes = { title, "aria-label": title, "data-tool": name, disabled };
      // By a double click's second half, another pick may lie under the pointer.
      const onclick = ({ detail }) => detail > 1 || (mark(pick), action());
      return h("button.quiet", { ...attributes, onclick }, label);
    };
    const open = () => trimmer.open(pick);
    const facts = [span(pick, 2), end_s > start_s && `${decimal(end_s - start_s)} s`, ...keys];
    const dragging = {
      draggable: "true",
      ondragstart: ({ dataTransfer }) => {
        dataTransfer.setData("text/plain", fileName(source));
        dataTransfer.effectAllowed = "move";
        mark((dragged = pick));
        item.classList.add("dragged");
      },
      ondragover: (event) => {
        if (!dragged) return;
        event.preventDefault();
        clear();
        if (dragged !== pick)
          item.classList.add("over", ...(place < dragged.place ? ["above"] : []));
      },
      ondrop: (event) => (event.preventDefault(), dragged && move(dragged, () => place)),
      ondragend: () => ((dragged = null), clear(), item.classList.remove("dragged")),
    };
    const item = h(
      "li",
      dragging,
      h("span.place", place),
      h(
        "button.frame",
        { onclick: open, "aria-label": `Play pick ${place}`, "data-tool": "play" },
        shot_id && h("img", { src: pickUrl(pick), alt: "", loading: "lazy", draggable: "false" }),
      ),
      h(
        "div.about",
        h("h2.name", { title: source }, fileName(source)),
        h("p.muted", facts.filter(Boolean).join(" · ")),
        h(
          "p.actions",
          concept && h("span.state", concept),
          wrong && h("span.state.failed", "Marked wrong"),
          !shot_id && h("span.state.failed", "Its video has been removed"),
        ),
      ),
      h(
        "div.row.changes",
        shot_id && end_s > start_s && tool("trim", "Trim", `Trim pick ${place}`, open),
        tool("up", "↑", "Move earlier", () => move(pick, (at) => at - 1), place === 1),
        tool("down", "↓", "Move later", () => move(pick, (at) => at + 1), place === picks.length),
        tool("drop", "✕", `Remove pick ${place}`, () => drop(pick)),
      ),
    );
    return item;
  };
  return fill(list, picks.map(row));
}
