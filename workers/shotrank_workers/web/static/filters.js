// The bar above every list of shots: its filters, saved searches, and the export.

import * as api from "./api.js";
import { ask, button, checkbox, empty, field, fill, h, key, onKeys } from "./dom.js";
import { fileName, link, viewUrl } from "./format.js";
import { altered, filtersOf, readQuery, unfiltered, without } from "./query.js";
import { openSaved } from "./saved.js";

const VIDEO_ID = /^[0-9a-f]{24}$/;
const VIDEOS_OFFERED = 200;
const TIMES = { today: "Today", "7d": "A week ago", "30d": "30 days ago", "365d": "A year ago" };

const example = (words) => (shot_id) => [h("img", { src: viewUrl({ shot_id }), alt: "" }), words];

/** What each filter's chip says. */
const WORDS = {
  video: (name) => ["In ", videoName(name)],
  meta: (pair) => pair.replace("=", ": "),
  with: (concept) => `With ${concept}`,
  without: (concept) => `Without ${concept}`,
  avoid: (text) => `Avoiding “${text}”`,
  more: example("More like this"),
  less: example("Less like this"),
  since: (time) => `Since ${time}`,
  until: (time) => `Until ${time}`,
  longer: (seconds) => `Longer than ${seconds} s`,
  shorter: (seconds) => `Shorter than ${seconds} s`,
  one_per_video: () => "One for each video",
  fold: () => "Near-duplicates folded",
  skip_wrong: () => "None marked wrong",
};

function videoName(name) {
  const place = h("span", name);
  if (VIDEO_ID.test(name))
    api.get(`videos/${name}`).then(
      ({ video }) => fill(place, fileName(video.source)),
      () => {}, // The list itself says what is wrong with it.
    );
  return place;
}

/** @param onExport Opens the export of this list, if there is anything to export. */
export function filterBar(visit, onExport) {
  const { page, query, signal } = visit;
  const chip = ([name, value]) => {
    const words = h("span.words", { title: value }, WORDS[name](value));
    const href = link(page, without(query, name, value));
    const label = `Remove the filter: ${words.textContent}`;
    return h("li.chip", words, h("a", { href, "aria-label": label }, "✕"));
  };
  const chips = filtersOf(query).map(chip);
  const edit = button("button", ["Filter", key("F")], () => askFilters(visit));
  const bar = h(
    "section.filters",
    { "aria-label": "Filters" },
    edit,
    h(
      "ul",
      chips,
      chips.length > 1 && h("li", h("a", { href: link(page, unfiltered(query)) }, "Clear all")),
    ),
    button("button", "Saved searches", () => openSaved(visit)),
    onExport && button("button", "Export", onExport),
  );
  onKeys({ f: () => document.querySelector("dialog[open]") || edit.click() }, signal, bar);
  return bar;
}

/** What to show instead of a list that its filters have emptied, or made impossible. */
export function filteredOut({ page, query }, refusal) {
  const clear = h("a.button", { href: link(page, unfiltered(query)) }, "Clear the filters");
  return refusal
    ? empty("These filters cannot be used", h("p", refusal), clear)
    : empty("Nothing is found with these filters", clear);
}

export const isFiltered = (query) => filtersOf(query).length > 0;

/** For `catch`: the words of a refusal that a change of filters may mend. */
export const ifFilters = (query) => (error) =>
  isFiltered(query) && [400, 404, 422].includes(error.status)
    ? error.message
    : Promise.reject(error);

function suggestions(id, labels) {
  const option = ([value, label]) => h("option", { value }, label);
  const list = h("datalist", { id });
  // The form can be filled in without them.
  Promise.resolve(labels).then(
    (all) => fill(list, all.map(option)),
    () => {},
  );
  return list;
}

/** A row for each value, and always an empty one for the next. */
function several(label, values = [], row, hint) {
  const rows = h("div.several", [...values, ""].map(row));
  rows.oninput = () =>
    [...rows.lastChild.querySelectorAll("input")].every(({ value }) => value) &&
    rows.append(row("", rows.children.length));
  return h("div.field", h("span", label), rows, hint && h("small", hint));
}

function askFilters({ page, query }) {
  const input = (name, value, more) =>
    h("input", { name, value, autocomplete: "off", maxlength: 4000, ...more });
  const texts = (name, label, more, hint) =>
    several(
      label,
      query[name],
      (value) => h("div.row", input(name, value, { "aria-label": label, ...more })),
      hint,
    );
  const time = (name, label, placeholder) =>
    field(label, input(name, query[name], { list: "times", placeholder }));
  const length = (name, label) =>
    field(
      label,
      input(name, query[name], { type: "number", min: 0, step: "any", placeholder: "Seconds" }),
    );
  const tick = (name, ...words) => {
    const box = checkbox(name, ...words);
    Object.assign(box.firstChild, { value: "true", checked: name in query });
    return box;
  };

  const catalogue = api.get("metadata").catch(() => []);
  const pair = (both, at) => {
    const [, name = "", value = ""] = both.match(/^([^=]*)=?(.*)/s);
    const values = h("div");
    const offer = async () => {
      const isIt = ({ key }) => key.toLowerCase() === left.value.trim().toLowerCase();
      const known = (await catalogue).find(isIt)?.values ?? [];
      fill(values, suggestions(`values-${at}`, known.map(valueOffered)));
    };
    const left = input("key", name, { list: "keys", placeholder: "Key", oninput: offer });
    const right = input("value", value, { list: `values-${at}`, placeholder: "Value" });
    [left.ariaLabel, right.ariaLabel] = ["Metadata key", "Metadata value"];
    offer();
    return h("div.row", left, right, values);
  };
  const trained = (all) => all.filter((it) => it.model_version).map(({ name }) => [name]);
  const lists = [
    suggestions("times", Object.entries(TIMES)),
    suggestions(
      "keys",
      catalogue.then((all) => all.map(({ key }) => [key])),
    ),
    suggestions("trained", api.get("concepts").then(trained)),
    suggestions("videos", api.get("videos", { status: "done", n: VIDEOS_OFFERED }).then(places)),
  ];

  const fields = h(
    "div.filter-fields",
    h(
      "div.wide",
      texts("video", "Video or folder", { list: "videos" }, "A path, or a catalogue key."),
    ),
    time("since", "Since", "2026-05"),
    time("until", "Until", "2026-05-31"),
    h("small.wide", "When it was recorded, or else ingested. 7d means a week ago."),
    length("longer", "Longer than"),
    length("shorter", "Shorter than"),
    h("div.wide", several("Metadata", query.meta, pair)),
    texts("with", "With", { list: "trained", placeholder: "A concept" }),
    texts("without", "Without", { list: "trained", placeholder: "A concept" }),
    h("div.wide", texts("avoid", "Words to avoid", { placeholder: "a crowd" })),
    h(
      "div.wide.ticks",
      tick("one_per_video", "One shot for each video"),
      tick("fold", "Fold near-duplicates"),
      page === "concept" && tick("skip_wrong", "Leave out what is marked wrong"),
    ),
  );
  const apply = () => {
    const given = new FormData(fields.closest("form"));
    const params = new URLSearchParams([...given].map(([name, it]) => [name, it.trim()]));
    const values = params.getAll("value");
    params.getAll("key").forEach((name, at) => {
      if (name && !values[at]) throw new Error(`Give a value for the metadata “${name}”.`);
      if (!name && values[at]) throw new Error(`Give the metadata key for “${values[at]}”.`);
      if (name) params.append("meta", `${name}=${values[at]}`);
    });
    const { key, value, ...filters } = readQuery(params);
    const { more, less } = query;
    location.hash = link(page, altered(unfiltered(query), { ...filters, more, less }));
  };
  ask("Filter the shots", "Apply", apply, fields, lists);
}

const valueOffered = ({ value }) => [value];

/** The folders that hold several of some videos, and then the videos. */
function places(videos) {
  const sources = videos.map(({ source }) => source);
  const byFolder = Map.groupBy(sources, (it) => it.slice(0, -fileName(it).length));
  const folders = [...byFolder].filter(([, own]) => own.length > 1).map(([it]) => [it, "Folder"]);
  return [...folders, ...sources.map((it) => [it, fileName(it)])];
}
