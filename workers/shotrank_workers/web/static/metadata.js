// The user's own metadata: its editor, a video's panel of it, and the import of a sheet.

import * as api from "./api.js";
import { ask, button, checkbox, field, fill, h } from "./dom.js";
import { count, day, link, moment } from "./format.js";
import { announce } from "./notices.js";
import { changed, redraw, watch } from "./watch.js";

const ROWS_NAMED = 10;
/** The dialog has a control for each of the command's options. */
const OPTION_ADVICE = /\s*[^.\n]*`--[^`]*`[^.\n]*\./g;
const SERVERS_FOLDER = /(?<= )\/\S*\/[\da-f]{24}\//g;

const reworded = (text) =>
  text
    .replace(OPTION_ADVICE, "")
    .replace(SERVERS_FOLDER, "")
    .replace(/`([^`]*)`/g, "“$1”");

const lastSheet = h("div");

/** Rows of a key and its value. There is always an empty one to fill. */
export function pairsEditor(values) {
  const element = h("div.pairs");
  const pairs = () =>
    [...element.children].map(({ children: [key, value] }) => [
      key.value.trim(),
      value.value.trim(),
    ]);
  const grow = () => (pairs().at(-1)?.some(Boolean) ?? true) && add();
  const add = ([key, value] = []) => {
    const box = (tag, label, maxlength, ...text) =>
      h(tag, { "aria-label": label, placeholder: label, maxlength, oninput: grow }, text);
    const clear = () => (row.remove(), grow());
    const row = h(
      "div.row",
      Object.assign(box("input", "Key", 100), { value: key ?? "" }),
      // An input would join a value's lines.
      Object.assign(box("textarea", "Value", 10_000, value), { rows: 1 }),
      button("button.quiet", "✕", clear, { "aria-label": "Remove this key" }),
    );
    element.append(row);
  };
  const read = () => {
    const filled = pairs().filter((pair) => pair.some(Boolean));
    const seen = new Set();
    for (const [key, value] of filled) {
      if (!key) throw new Error(`The value “${value}” has no key.`);
      if (!value) throw new Error(`The key “${key}” has no value.`);
      if (seen.has(key.toLowerCase())) throw new Error(`The key “${key}” is given twice.`);
      seen.add(key.toLowerCase());
    }
    return Object.fromEntries(filled);
  };
  const reset = (values) => (fill(element), Object.entries(values).forEach(add), grow());
  reset(values);
  return { element, read, reset };
}

/** A video's dates, keys and metadata, with a button that changes the last. */
export async function entryPanel(video, signal) {
  const facts = h("dl.grow");
  let entry;
  const show = (now) => redraw(facts, entryFacts, (entry = now));
  const reread = async () => show(await api.get("metadata/video", { video }));
  const edit = async () => {
    await reread();
    const before = entry.metadata;
    const pairs = pairsEditor(before);
    const save = async () => {
      const after = pairs.read();
      // What is left alone goes on following its sheet. An empty value takes a key away.
      const kept = new Set(Object.keys(after).map((key) => key.toLowerCase()));
      const gone = Object.keys(before).filter((key) => !kept.has(key.toLowerCase()));
      const fresh = Object.entries(after).filter(([key, value]) => before[key] !== value);
      const meta = Object.fromEntries([...fresh, ...gone.map((key) => [key, ""])]);
      show(await api.patch("metadata/video", { video, meta }));
    };
    const hint =
      "What you set here beats any sheet. The key “recorded” sets the date, as 1987-05-03.";
    ask("Metadata", "Save", save, pairs.element, h("small", hint));
  };
  await reread();
  watch(reread, { signal, everyMs: 20_000 });
  return h("section.panel.entry", facts, button("button.changes", "Edit metadata", edit));
}

function entryFacts({ recorded_at, ingested_at, keys, metadata }) {
  const fact = (name, value) => value && h("div", h("dt.muted", name), h("dd", value));
  // A date that came without a time is kept as its noon, in the server's zone.
  const time = (iso) => h("time", { datetime: iso }, (/:[03]0:00Z/.test(iso) ? day : moment)(iso));
  const own = ([key, value]) => {
    const href = link("shots", { meta: `${key}=${value}` });
    return fact(key, h("a", { href, title: "The shots of all videos with this value" }, value));
  };
  return [
    fact("Recorded", recorded_at ? time(recorded_at) : "Not known"),
    fact("Added", ingested_at && time(ingested_at)),
    keys.length > 0 && fact(keys.length > 1 ? "Catalogue keys" : "Catalogue key", keys.join(", ")),
    Object.entries(metadata).map(own),
  ];
}

export async function importSheet([file]) {
  const attempt = async (options) => {
    const imported = await api
      .upload("metadata/file", { name: file.name, ...options }, file)
      .catch((error) => Promise.reject(new Error(reworded(api.causeOf(error)))));
    announce(...sheetOutcome(file.name, imported), lastSheet);
    changed();
  };
  await attempt().catch(({ message }) => {
    const again = button("button", "Import it another way…", () => askHow(file, attempt));
    const cause = h("p", h("strong", `${file.name}: `), message);
    announce("failed", h("div.stack", cause, h("div", again)), lastSheet);
  });
}

function askHow(file, attempt) {
  const option = (value, label) => h("option", { value }, label);
  const given = (values) => Object.fromEntries(Object.entries(values).filter(([, it]) => it));
  ask(
    `Import ${file.name}`,
    "Import",
    (values) => attempt(given(values)),
    checkbox("skip_unmatched", "Skip the rows that name no video", "They are listed afterwards."),
    field(
      "Column that names the videos",
      h("input", { name: "match", autocomplete: "off" }),
      "Its heading. It holds paths, file names or catalogue keys.",
    ),
    field(
      "03/05/1987 is",
      h(
        "select",
        { name: "date_order" },
        option("", "As the other dates show"),
        option("day-first", "3 May"),
        option("month-first", "5 March"),
      ),
    ),
  );
}

function sheetOutcome(name, { videos, keys, overruled, unmatched, notes, ...numbers }) {
  const changes = ["added", "changed", "removed"]
    .filter((it) => numbers[it])
    .map((it) => `${count(numbers[it], "value")} ${it}`);
  const rows = Object.entries(unmatched).map(([line, named]) => `line ${line} (${named})`);
  const some = `${rows.slice(0, ROWS_NAMED).join(", ")}${rows.length > ROWS_NAMED ? ", …" : "."}`;
  const remarks = [
    rows.length > 0 && `Skipped ${count(rows.length, "row")}: ${some}`,
    overruled > 0 && `What was set by hand still overrules ${count(overruled, "value")}.`,
  ].filter(Boolean);
  const read = `Read ${keys.join(", ")} for ${count(videos, "video")}: ${changes.join(", ") || "nothing changed"}. `;
  const takeBack = async () => {
    const sheet = (await api.get("metadata/files")).find((it) => it.name === name);
    if (sheet) await api.remove(`metadata/files/${sheet.id}`);
    announce("done", h("p", `No metadata of ${name} is left.`), lastSheet);
    changed();
  };
  return [
    remarks.length ? "pending" : "done",
    [
      h("p", read, button("button.link", "Remove this sheet’s values", takeBack)),
      [...remarks, ...notes].map((text) => h("p", reworded(text))),
    ],
  ];
}
