// Footage: ways to add it, the queue, failures, and the videos so far.

import * as api from "./api.js";
import { button, form, h, table } from "./dom.js";
import { clock, count, fileName, link, size } from "./format.js";
import { announce } from "./notices.js";
import { describeJob, jobProgress } from "./tasks.js";
import { changed, redraw, watch } from "./watch.js";

const POLL_MS = 1000;
const JOBS_SHOWN = 6;
const NAMES_SHOWN = 3;
const VIDEOS_A_PAGE = 50;

const [lastIngest, lastImport] = [h("div"), h("div")];

// Uploads go on while other pages are shown.
const uploads = h("ul.uploads");
let sending = Promise.resolve();
addEventListener(
  "beforeunload",
  (event) => uploads.querySelector("progress") && event.preventDefault(),
);

export async function footagePage({ query, signal }) {
  const setup = await api.setup();
  const offset = Number(query.offset ?? 0);
  const [summary, failures, videos] = [h("p.muted"), h("div"), h("div")];
  const [unfit, queue] = [h("div.live"), h("div.live")];
  const list = async () => {
    const page = await api.get("videos", { status: "done", n: VIDEOS_A_PAGE + 1, offset });
    redraw(videos, videosPanel, page, offset);
  };
  const relist = watch(list, { signal });
  let listed;
  const update = async () => {
    const [status, failed, ...open] = await Promise.all([
      api.get("status"),
      api.get("jobs", { state: "failed" }),
      ...["running", "waiting", "queued"].map((state) => api.get("jobs", { state, n: JOBS_SHOWN })),
    ]);
    redraw(summary, totals, status.videos, status.shots, status.hours);
    const queues = status.queues.map(({ oldest_s, ...counts }) => counts);
    redraw(queue, queuePanel, open.flat().slice(0, JOBS_SHOWN), queues, setup.stages);
    redraw(failures, failuresPanel, failed);
    redraw(unfit, unfitPanel, status.unfit_workers);
    // The list costs more than the queue, so it is read less often while the count stays.
    if ((listed ??= status.videos) !== status.videos) relist();
    listed = status.videos;
  };
  await Promise.all([update(), list()]);
  watch(update, { signal, everyMs: POLL_MS });
  const labels = h(
    "div.actions",
    picker("button", "Import labels", { accept: ".csv,.tsv,.txt,.xlsx" }, importLabels),
    button("button", "Download labels", () => api.download("labels/file")),
  );
  return [
    h("header.page", h("div.grow", h("h1", "Footage"), summary), labels),
    adding(setup),
    uploads,
    failures,
    unfit,
    queue,
    videos,
  ];
}

const totals = (videos, shots, hours) =>
  `${count(videos, "video")} · ${count(shots, "shot")} · ${clock(hours * 3600)} in all`;

function picker(selector, label, attributes, onFiles) {
  const onchange = () => (onFiles([...input.files]), (input.value = ""));
  const input = h("input", {
    type: "file",
    hidden: true,
    "aria-label": label,
    onchange,
    ...attributes,
  });
  return [input, button(selector, label, () => input.click())];
}

function adding({ upload_limit_mb, ingest_folders, ingest_hosts }) {
  const send = (files) => files.forEach((file) => queueUpload(file, upload_limit_mb));
  const hover = (over) => (event) => (event.preventDefault(), zone.classList.toggle("over", over));
  const ondrop = (event) => {
    hover(false)(event);
    for (const item of [...event.dataTransfer.items].filter(({ kind }) => kind === "file"))
      queueUpload(item.getAsFile(), upload_limit_mb, item.webkitGetAsEntry()?.isDirectory);
  };
  const zone = h(
    "div.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop },
    picker("button.primary", "Choose videos or photos", { multiple: true }, send),
    h("p.muted", `or drop them here, up to ${size(upload_limit_mb)} each`),
  );
  const allowed = [...ingest_folders, ...ingest_hosts];
  const ingest = async (given, fields) => {
    announce(...ingestOutcome(await api.post("ingest", given)), lastIngest);
    fields.reset();
  };
  const source = h("input.grow", {
    name: "source",
    required: true,
    placeholder: "File, folder or URL",
    "aria-label": "File, folder or URL",
  });
  const inPlace = allowed.length
    ? [
        form("form.row", ingest, source, h("button", "Add")),
        h("p.muted", `Allowed: ${allowed.join(", ")}`),
      ]
    : h(
        "p.muted",
        "Run ",
        h("code", "shotrank ingest FOLDER"),
        ", or list folders in ",
        h("code", "SHOTRANK_INGEST_FOLDERS"),
        " to add from them here.",
      );
  return h("div.adding", zone, h("section.panel.stack", h("h2", "Add without copying"), inPlace));
}

function ingestOutcome({ job_ids, left_out }) {
  const queued = job_ids.length
    ? `Queued ${count(job_ids.length, "file")}.`
    : "Nothing there is new.";
  const byReason = Map.groupBy(Object.keys(left_out), (name) => left_out[name]);
  const line = ([reason, names]) => {
    const some = names.slice(0, NAMES_SHOWN).map(fileName).join(", ");
    const more = names.length > NAMES_SHOWN ? ", …" : "";
    return h("p", `Left out ${names.length.toLocaleString("en")} (${reason}): ${some}${more}`);
  };
  return [byReason.size ? "pending" : "done", [h("p", queued), [...byReason].map(line)]];
}

function queueUpload(file, limitMb, isFolder) {
  const progress = h("progress", { value: 0, "aria-label": "Uploaded" });
  const row = uploads.appendChild(h("li.row", h("span.grow", file.name), progress));
  const remark = (selector, text) =>
    progress.replaceWith(
      h(selector, text),
      button("button.quiet", "Dismiss", () => row.remove()),
    );
  const send = async () => {
    if (isFolder) throw new Error("This is a folder. Open it, and drop the files that are in it.");
    if (file.size > limitMb * 2 ** 20)
      throw new Error(`This is larger than the limit of ${size(limitMb)}.`);
    const onProgress = (share) => (progress.value = share);
    const { duplicate_of } = await api.upload("uploads", { name: file.name }, file, onProgress);
    if (duplicate_of) remark("span.muted", `Here already, as ${fileName(duplicate_of)}.`);
    else row.remove();
  };
  sending = sending.then(send).catch((error) => remark("span.fault", error.message));
}

async function importLabels([file]) {
  try {
    const imported = await api.upload("labels/file", { name: file.name }, file);
    announce(...importOutcome(imported), lastImport);
  } catch (error) {
    announce(
      "failed",
      h("p", h("strong", `${file.name} was not imported. `), error.message),
      lastImport,
    );
  }
}

function importOutcome({ labels, concepts, added, removed, overruled, not_ingested, notes }) {
  const change =
    added || removed
      ? `${added.toLocaleString("en")} added, ${removed.toLocaleString("en")} removed. Retrain to use them.`
      : "Nothing changed.";
  const remarks = [
    overruled > 0 && `Corrections that were made since still overrule ${count(overruled, "row")}.`,
    not_ingested > 0 && `Not ingested yet: ${count(not_ingested, "video")} that it names.`,
    ...notes,
  ].filter(Boolean);
  const read = `Read ${count(labels, "label")} of ${count(concepts, "concept")}. ${change}`;
  return [remarks.length ? "pending" : "done", [read, ...remarks].map((text) => h("p", text))];
}

const jobName = ({ source, kind, id }) =>
  source ? h("span", { title: source }, fileName(source)) : `Job ${id}: ${kind}`;

function queuePanel(jobs, queues, stages) {
  const counts = queues.map(
    ({ name, queued, running }) =>
      `${name}: ${running} running, ${queued.toLocaleString("en")} queued`,
  );
  const row = (job) => [
    jobName(job),
    job.state === "queued" && !job.error ? "Waiting for a worker" : describeJob(job, stages),
    job.state !== "queued" && jobProgress(job),
    button("button.quiet", "Cancel", () => api.post(`jobs/${job.id}/cancel`).then(changed)),
  ];
  const heading = h("div.row", h("h2.grow", "Queue"), h("span.muted", counts.join(" · ")));
  return (
    jobs.length > 0 && h("section.panel", heading, table(["Job", "Stage", "", ""], jobs.map(row)))
  );
}

function failuresPanel(jobs) {
  const row = (job) => [
    jobName(job),
    job.error,
    h(
      "div.actions",
      button("button", "Retry", () => api.post(`jobs/${job.id}/retry`).then(changed)),
      button("button.quiet", "Dismiss", () => api.remove(`jobs/${job.id}`).then(changed)),
    ),
  ];
  const heading = h(
    "div.row",
    h("h2.grow.fault", "Failed"),
    jobs.length > 1 && button("button", "Retry all", () => api.post("jobs/retry").then(changed)),
  );
  return (
    jobs.length > 0 &&
    h("section.panel.failures", heading, table(["Job", "Cause", ""], jobs.map(row)))
  );
}

function unfitPanel(workers) {
  const rows = workers.map(({ name, cause }) => [name, cause, null]);
  return (
    rows.length > 0 &&
    h(
      "section.panel",
      h("h2.fault", "Workers that leave jobs to others"),
      table(["Worker", "Cause", ""], rows),
    )
  );
}

function videosPanel(videos, offset) {
  const row = ({ video_id, source, error, duration_s, width, height, frame_rate }) => [
    [
      h("a", { href: link("video", { id: video_id }), title: source }, fileName(source)),
      error && h("p.fault", error),
    ],
    frame_rate ? clock(duration_s) : "Photo",
    `${width}×${height}`,
    frame_rate && `${+frame_rate.toFixed(3)} fps`,
  ];
  const turn = (label, to) => h("a.button", { href: link("footage", { offset: to }) }, label);
  const pages = [
    offset > 0 && turn("Previous", Math.max(offset - VIDEOS_A_PAGE, 0)),
    videos.length > VIDEOS_A_PAGE && turn("Next", offset + VIDEOS_A_PAGE),
  ];
  const rows = videos.slice(0, VIDEOS_A_PAGE).map(row);
  return (
    rows.length > 0 &&
    h(
      "section.panel.videos",
      h("div.row", h("h2.grow", "Videos"), pages),
      table(["Name", "Length", "Size", "Rate"], rows),
    )
  );
}
