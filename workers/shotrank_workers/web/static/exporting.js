// Exporting a bin or any list of shots: the dialog, then progress, Cancel and the download.

import * as api from "./api.js";
import { button, checkbox, field, fill, form, h, openDialog } from "./dom.js";
import { count, plainly, withQuery } from "./format.js";
import { announce, say } from "./notices.js";

const FORMATS = {
  Tables: { csv: "CSV", json: "JSON", parquet: "Parquet" },
  Timelines: { xml: "XML, for Premiere and Resolve", edl: "EDL", otio: "OpenTimelineIO" },
  Footage: { clips: "Clips, in a zip", reel: "One reel", sheet: "Contact sheet" },
  Captions: { vtt: "WebVTT", "vtt-zip": "WebVTT, a track for each video" },
};
const POLL_MS = 400;
const UNDER_WAY = "shotrank-exports";

/**
 * @param what `{bin}`, or `filters` with `{concept, model_version}`, `{text, in}`,
 *   `{example, at_s, in}` or `{order}`.
 */
export function openExport(what) {
  const title = `Export ${what.bin ?? what.concept ?? (what.text ? `“${what.text}”` : "shots")}`;
  const fault = h("p.fault", { role: "alert" });
  const submit = h("button.primary", "Download");
  let isCancelled = false;
  const cancel = button("button", "Cancel", () => ((isCancelled = true), dialog.close()));

  const start = async (chosen) => {
    fill(fault);
    submit.disabled = true;
    try {
      const status = await api.post(withQuery("exports", { ...queryOf(what), ...chosen }));
      if (isCancelled) return api.remove(`exports/${status.id}`);
      dialog.close();
      follow(status);
    } catch (error) {
      fill(fault, plainly(error.message));
      submit.disabled = false;
    }
  };
  const content = form(
    "form.stack",
    (chosen) => start(Object.fromEntries(Object.entries(chosen).filter(([, it]) => it !== ""))),
    h("h2", title),
    choices(what),
    fault,
    h("div.actions", cancel, submit),
  );
  const dialog = openDialog(h("dialog.ask", { "aria-label": title }, content));
}

function choices({ bin, concept }) {
  const options = (formats) =>
    Object.entries(formats).map(([value, label]) => h("option", { value }, label));
  const groups = Object.entries(FORMATS).map(([label, formats]) =>
    h("optgroup", { label }, options(formats)),
  );
  const number = (name, more) => h("input", { name, type: "number", ...more });
  const many = { min: 1, max: 2000, ...(bin ? { placeholder: "All" } : { value: 100 }) };
  return [
    field("Format", h("select", { name: "format" }, groups)),
    field(bin ? "Picks" : "Shots", number("n", { ...many, required: !bin })),
    field(
      "Handles",
      number("handles", { min: 0, max: 3600, step: "any", value: 0 }),
      "Seconds to add before and after each, to trim later.",
    ),
    checkbox("source_order", "In source order", "By file and time."),
    (bin || concept) && checkbox("keep_wrong", "Keep what is marked wrong"),
  ].filter(Boolean);
}

function queryOf({ filters = [], text, example, ...rest }) {
  const params = new URLSearchParams(filters);
  const query = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  const browses = !(rest.bin || rest.concept || text || example);
  return { ...query, ...rest, search: text, similar: example, ...(browses && order(rest, query)) };
}

const order = (rest, query) => ({ order: rest.order ?? query.order ?? "mixed" });

/** The exports that this tab waits for, so that a reload does not lose them. */
const awaited = new Set(JSON.parse(sessionStorage.getItem(UNDER_WAY) ?? "[]"));
function remember(id, isAwaited) {
  awaited[isAwaited ? "add" : "delete"](id);
  sessionStorage.setItem(UNDER_WAY, JSON.stringify([...awaited]));
}

/** Shows progress as a notice, so that work goes on meanwhile, and downloads the file. */
async function follow(status) {
  const { id } = status;
  const [notice, words, bar] = [h("div"), h("p.grow"), h("progress", { "aria-label": "Export" })];
  const cancel = async () => {
    await api.remove(`exports/${id}`).catch(api.ifMissing());
    remember(id, false);
    notice.remove();
  };
  remember(id, true);
  let trouble;
  while (awaited.has(id) && !["done", "failed"].includes(status.state)) {
    if (!notice.isConnected && status.name)
      say(notice, "pending", words, bar, button("button", "Cancel", cancel));
    const doing = status.state === "running" ? "Exporting" : "Waiting for a worker to export";
    const why = trouble ?? status.error;
    fill(words, `${doing} ${status.name}`, why && h("small", ` ${plainly(why)}`));
    if (status.progress) bar.value = status.progress;
    await api.pause(POLL_MS);
    try {
      [status, trouble] = [await api.get(`exports/${id}`), null];
    } catch (error) {
      trouble = error.message;
      if (!error.mayPass) status = { ...status, state: "failed", error: trouble };
    }
  }
  if (!awaited.has(id)) return notice.remove();
  remember(id, false);
  if (status.state === "failed")
    return announce("failed", h("p", `The export failed. ${plainly(status.error)}`), notice);
  // A link, since a fetch would hold the whole file in memory.
  const link = h("a", { href: `api/exports/${id}/file`, download: status.name }, status.name);
  const notes = status.notes.slice(0, 3).map((said) => h("p", plainly(said)));
  const more = status.notes.length - notes.length;
  const summary = h("p", `Exported ${count(status.shots, "shot")} to `, link, ".");
  announce("done", [summary, notes, more > 0 && h("p", `And ${more} more like that.`)], notice);
  link.click();
}

for (const id of awaited) follow({ id });
