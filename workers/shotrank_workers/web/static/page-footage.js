// Footage: ways to add it, the queue, failures, and the videos so far.

import * as api from "./api.js";
import { ask, button, form, h, table } from "./dom.js";
import { clock, count, fileName, plainly } from "./format.js";
import { library } from "./library.js";
import { importSheet } from "./metadata.js";
import { announce } from "./notices.js";
import { describeJob, jobProgress } from "./tasks.js";
import { picker, uploading } from "./upload-panel.js";
import { changed, redraw, watch } from "./watch.js";

const POLL_MS = 1000;
const JOBS_SHOWN = 6;
const NAMES_SHOWN = 3;
const SHEETS = { accept: ".csv,.tsv,.txt,.xlsx" };

const [lastIngest, lastImport] = [h("div"), h("div")];

export async function footagePage(visit) {
  const { signal } = visit;
  const setup = await api.setup();
  const [summary, failures] = [h("p.muted"), h("div")];
  const [unfit, queue] = [h("div.live"), h("div.live")];
  const [[zone, uploads], [videos, relist]] = await Promise.all([
    uploading(setup, signal),
    library(visit),
  ]);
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
  await update();
  watch(update, { signal, everyMs: POLL_MS });
  const sheets = h(
    "div.actions",
    !setup.read_only && [
      picker("button", "Import a catalogue", SHEETS, importSheet),
      picker("button", "Import labels", SHEETS, importLabels),
    ],
    button("button", "Download labels", () => api.download("labels/file")),
  );
  return [
    h("header.page", h("div.grow", h("h1", "Footage"), summary), sheets),
    !setup.read_only && h("div.adding", zone, addingInPlace(setup)),
    uploads,
    failures,
    unfit,
    queue,
    videos,
  ];
}

const totals = (videos, shots, hours) =>
  `${count(videos, "video")} · ${count(shots, "shot")} · ${clock(hours * 3600)} in all`;

function addingInPlace({ ingest_folders, ingest_hosts }) {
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
  return (
    allowed.length > 0 &&
    h(
      "section.panel.stack",
      h("h2", "Add without copying"),
      form("form.row", ingest, source, h("button", "Add")),
      h("p.muted", `Allowed: ${allowed.join(", ")}`),
    )
  );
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

async function importLabels([file]) {
  try {
    const imported = await api.upload("labels/file", { name: file.name }, file);
    announce(...importOutcome(imported), lastImport);
  } catch (error) {
    announce(
      "failed",
      h("p", h("strong", `${file.name} was not imported. `), api.causeOf(error)),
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
  const counts = queues
    .filter(({ queued, running }) => queued + running)
    .map(
      ({ name, queued, running }) =>
        `${name}: ${running} running, ${queued.toLocaleString("en")} queued`,
    );
  const row = (job) => [
    jobName(job),
    job.state === "queued" && !job.error ? "Waiting for a worker" : describeJob(job, stages),
    job.state !== "queued" && jobProgress(job),
    button("button.quiet.changes", "Cancel", () => api.post(`jobs/${job.id}/cancel`).then(changed)),
  ];
  const heading = h("div.row", h("h2.grow", "Queue"), h("span.muted", counts.join(" · ")));
  return (
    jobs.length > 0 && h("section.panel", heading, table(["Job", "Stage", "", ""], jobs.map(row)))
  );
}

function failuresPanel(jobs) {
  const row = (job) => [
    jobName(job),
    plainly(job.error ?? ""),
    h(
      "div.actions.changes",
      button("button", "Retry", () => api.post(`jobs/${job.id}/retry`).then(changed)),
      button("button.quiet", "Dismiss", () => api.remove(`jobs/${job.id}`).then(changed)),
    ),
  ];
  const heading = h(
    "div.row",
    h("h2.grow.fault", "Failed"),
    jobs.length > 1 &&
      button("button.changes", "Retry all", () => api.post("jobs/retry").then(changed)),
    jobs.length > 1 && button("button.quiet.changes", "Dismiss all", askDismissAll),
  );
  return (
    jobs.length > 0 &&
    h("section.panel.failures", heading, table(["Job", "Cause", ""], jobs.map(row)))
  );
}

const askDismissAll = () =>
  ask(
    "Dismiss every failure?",
    "Dismiss all",
    () => api.post("jobs/dismiss").then(changed),
    h("p", "They cannot be retried afterwards, and uploads that never became videos are deleted."),
  );

function unfitPanel(workers) {
  const rows = workers.map(({ name, cause }) => [name, plainly(cause), null]);
  return (
    rows.length > 0 &&
    h(
      "section.panel",
      h("h2.fault", "Workers that leave jobs to others"),
      table(["Worker", "Cause", ""], rows),
    )
  );
}
