// Where footage is chosen or dropped, and how its uploads are getting on.

import * as api from "./api.js";
import { button, field, fill, h } from "./dom.js";
import { count, link, size } from "./format.js";
import { pairsEditor } from "./metadata.js";
import { announce } from "./notices.js";
import { dropped, picked } from "./upload-files.js";
import { dismiss, each, inState, queue, recall, send } from "./upload-queue.js";
import { changed, redraw } from "./watch.js";

const ROWS_SHOWN = 6;
const NAMES_SHOWN = 3;
const REDRAW_MS = 150;

const [refused, failures] = [h("div"), h("div")];
const rows = new WeakMap();
const [heading, list, more, remarks] = [h("div.row"), h("ul"), h("p.muted"), h("div.remarks")];
const [totals, actions] = [h("span.muted.grow"), h("div.actions")];
fill(heading, h("h2", "Uploads"), totals, actions);
const panel = h("section.panel.uploads", { hidden: true }, heading, list, more, remarks);

let timer, hasQueued, failed;
queue.addEventListener("queued", () => (hasQueued = true));
queue.addEventListener("change", () => (timer ??= setTimeout(draw, REDRAW_MS)));

export function picker(selector, label, attributes, onFiles) {
  const onchange = () => {
    const files = [...input.files];
    input.value = "";
    return onFiles(files);
  };
  const input = h("input", {
    type: "file",
    hidden: true,
    "aria-label": label,
    onchange,
    ...attributes,
  });
  return [input, button(selector, label, () => input.click())];
}

/** The place to choose footage, which takes what is dropped anywhere, and the list of uploads. */
export async function uploading({ upload_limit_mb }, signal) {
  const id = h("input", { maxlength: 500, autocomplete: "off" });
  const pairs = pairsEditor({});
  const take = async (finding) => {
    refused.remove();
    try {
      await send(await finding, { id: id.value.trim() || undefined, meta: pairs.read() });
      id.value = "";
    } catch (error) {
      const cause = h("p", h("strong", "Nothing was uploaded. "), api.causeOf(error));
      announce("failed", cause, refused);
    }
  };
  const choose = (files) => take(picked(files));
  const describing = h(
    "details",
    h("summary", "With a key or metadata"),
    h(
      "div.stack",
      field("Catalogue key", id, "For the next file, if it comes alone."),
      h(
        "div.field",
        h("span", "Metadata"),
        pairs.element,
        h("small", "For all that you upload next."),
      ),
    ),
  );
  // What is out of sight must not go with the files.
  describing.ontoggle = () => describing.open || ((id.value = ""), pairs.reset({}));
  const zone = h(
    "div.drop",
    h(
      "div.actions",
      picker("button.primary", "Choose videos or photos", { multiple: true }, choose),
      picker("button", "Choose a folder", { webkitdirectory: true }, choose),
      h(
        "p.muted",
        h("span.pointing", "Or drop them here. "),
        `Up to ${size(upload_limit_mb)} each, with any subtitles.`,
      ),
    ),
    describing,
  );
  // A drop that missed would have the browser show the file instead of this page.
  for (const type of ["dragenter", "dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", ["dragenter", "dragover"].includes(type));
      if (type === "drop") take(dropped(event.dataTransfer));
    };
    addEventListener(type, listener, { signal });
  }
  await recall();
  // The files of a folder that had not begun are to get what the others did.
  const begun = inState("interrupted")[0]?.metadata;
  if (begun && (begun.id || begun.meta !== "{}")) {
    [describing.open, id.value] = [true, begun.id ?? ""];
    pairs.reset(JSON.parse(begun.meta));
  }
  failures.remove();
  draw();
  return [zone, panel];
}

function draw() {
  timer = null;
  const all = [...queue.transfers];
  // What is moving comes first, and then what needs a hand.
  const first = new Set([...inState("sending"), ...inState("failed", "interrupted"), ...all]);
  const chosen = new Set(first.values().take(ROWS_SHOWN));
  const shown = all.filter((it) => chosen.has(it)).map(row);
  // A row that is put back loses the focus, and a click that is under way.
  for (const old of [...list.children]) if (!shown.includes(old)) old.remove();
  shown.forEach((it, at) => it.parentNode || list.insertBefore(it, list.children[at]));
  fill(more, all.length > shown.length && `And ${count(all.length - shown.length, "more file")}.`);

  const { files, added, bytes: finished } = queue.done;
  const sum = (name) => all.reduce((total, it) => total + it[name], finished);
  const progress = `${files} of ${count(files + all.length, "file")} · ${bytes(sum("sent"))} of ${bytes(sum("bytes"))}`;
  fill(totals, all.length ? progress : added ? `${count(added, "file")} uploaded` : "Nothing new");
  const many = (...states) => all.length > 1 && inState(...states).length > 0;
  const offers = [many("waiting", "sending"), many("paused"), many("failed"), all.length > 1];
  redraw(actions, forAll, ...offers, !all.length);
  const said = [...queue.remarks].map(([text, names]) => [text, [...names]]);
  redraw(remarks, remarksList, said);
  panel.hidden = !all.length && !files && !said.length;
  const before = failed;
  if ((failed = inState("failed").length) > before && !panel.isConnected) {
    const see = h("a", { href: link("footage") }, "See why");
    announce("failed", h("p", `${count(failed, "upload")} failed. `, see), failures);
  }
  if (hasQueued && !inState("waiting", "sending").length) ((hasQueued = false), changed());
}

function forAll(canPause, canResume, canRetry, canCancel, isOver) {
  const act = (label, action, ...states) =>
    button("button.quiet", label, () =>
      each(states.length ? inState(...states) : [...queue.transfers], action),
    );
  return [
    canPause && act("Pause all", "pause", "waiting", "sending"),
    canResume && act("Resume all", "resume", "paused"),
    canRetry && act("Retry all", "resume", "failed"),
    canCancel && act("Cancel all", "cancel"),
    isOver && button("button.quiet", "Dismiss", dismiss),
  ];
}

function row(transfer) {
  const { path, state, sent, trouble, isLate } = transfer;
  const parts = rows.get(transfer) ?? {
    note: h("span.note"),
    progress: h("progress", { max: transfer.bytes, "aria-label": "Uploaded" }),
    buttons: h("div.actions"),
  };
  parts.element ??= h("li", h("span.path", path), parts.note, parts.progress, parts.buttons);
  rows.set(transfer, parts);
  const amount = `${bytes(sent)} of ${bytes(transfer.bytes)}`;
  const chosen = path.includes("/") ? `the folder “${path.split("/")[0]}”` : "it";
  const notes = {
    waiting: "Waiting",
    sending: trouble ? `${trouble} Trying again…` : sent < transfer.bytes ? amount : "Checking…",
    paused: `Paused at ${amount}`,
    interrupted: `Stopped at ${amount}. To resume, add ${chosen} again.`,
    failed: trouble,
  };
  fill(parts.note, notes[state]).className = `note ${state === "failed" ? "fault" : "muted"}`;
  parts.progress.value = sent;
  parts.element.classList.toggle("unbegun", !sent && state !== "sending");
  const act = (label, action) => button("button.quiet", label, () => each([transfer], action));
  const buttons = (state, isLate) =>
    !isLate && [
      state === "sending" && act("Pause", "pause"),
      state === "paused" && act("Resume", "resume"),
      state === "failed" && act("Retry", "resume"),
      act("Cancel", "cancel"),
    ];
  redraw(parts.buttons, buttons, state, isLate);
  return parts.element;
}

function remarksList(remarks) {
  const remark = ([text, names]) => {
    const some = names.slice(0, NAMES_SHOWN).join("; ");
    const lead = [h("strong", `${text}: `), some];
    if (names.length <= NAMES_SHOWN) return h("p", lead);
    const rest = names.slice(NAMES_SHOWN);
    const summary = h("summary", lead, ` and ${rest.length.toLocaleString("en")} more`);
    return h("details", summary, h("p.rest.muted", rest.join("\n")));
  };
  return remarks.map(remark);
}

function bytes(n) {
  const [unit, power] = n < 2 ** 20 ? ["KiB", 10] : n < 2 ** 30 ? ["MiB", 20] : ["GiB", 30];
  return `${(n / 2 ** power).toFixed(unit === "GiB" ? 1 : 0)} ${unit}`;
}
