// Footage: ways to add it, the queue, failures, and the videos so far.

import * as api from "./api.js";
import { button, fill, form, h, table, toast } from "./dom.js";
import { clock, count, fileName, link, size } from "./format.js";
import { describeJob, jobProgress } from "./tasks.js";

const POLL_MS = 1000;
const JOBS_SHOWN = 6;
const VIDEOS_A_PAGE = 50;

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
  const [summary, queue, failures, videos] = [h("p.muted"), h("div"), h("div"), h("div")];
  const shown = new Map();
  let listed;
  /** Leaves alone what has not changed, so that focus and selections last. */
  const show = (place, render, ...data) => {
    if (shown.get(place) !== JSON.stringify(data)) fill(place, render(...data));
    shown.set(place, JSON.stringify(data));
  };
  const update = async () => {
    const [status, failed, ...open] = await Promise.all([
      api.get("status"),
      api.get("jobs", { state: "failed" }),
      ...["running", "waiting", "queued"].map((state) => api.get("jobs", { state, n: JOBS_SHOWN })),
    ]);
    fill(
      summary,
      `${count(status.videos, "video")} · ${count(status.shots, "shot")} · ${clock(status.hours * 3600)} in all`,
    );
    show(
      queue,
      queuePanel,
      open.flat().slice(0, JOBS_SHOWN),
      status.queues.map(({ oldest_s, ...counts }) => counts),
      setup.stages,
    );
    show(failures, failuresPanel, failed);
    if (listed === status.videos) return;
    show(
      videos,
      videosPanel,
      await api.get("videos", { status: "done", n: VIDEOS_A_PAGE + 1, offset }),
      offset,
    );
    listed = status.videos;
  };
  await update();
  (async () => {
    while ((await api.pause(POLL_MS), !signal.aborted))
      if (!document.hidden) await update().catch(() => {});
  })();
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
    queue,
    videos,
  ];
}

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
  const ondrop = (event) => (hover(false)(event), send([...event.dataTransfer.files]));
  const zone = h(
    "div.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop },
    picker("button.primary", "Choose videos or photos", { multiple: true }, send),
    h("p.muted", `or drop them here, up to ${size(upload_limit_mb)} each`),
  );
  const allowed = [...ingest_folders, ...ingest_hosts];
  const ingest = async (given, fields) => {
    const { job_ids } = await api.post("ingest", given);
    toast(
      job_ids.length ? `Queued ${count(job_ids.length, "file")}.` : "That is already ingested.",
    );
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

function queueUpload(file, limitMb) {
  const progress = h("progress", { value: 0, "aria-label": "Uploaded" });
  const row = uploads.appendChild(h("li.row", h("span.grow", file.name), progress));
  const send = () => {
    if (file.size > limitMb * 2 ** 20)
      throw new Error(`This is larger than the limit of ${size(limitMb)}.`);
    return api.upload("uploads", { name: file.name }, file, (share) => (progress.value = share));
  };
  const refused = (error) =>
    progress.replaceWith(
      h("span.fault", error.message),
      button("button.quiet", "Dismiss", () => row.remove()),
    );
  sending = sending.then(send).then(() => row.remove(), refused);
}

async function importLabels([file]) {
  const { labels, concepts } = await api.upload("labels/file", {}, file);
  toast(
    `Imported ${count(labels, "label")} of ${count(concepts, "concept")}. Retrain to use them.`,
  );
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
    button("button.quiet", "Cancel", () => api.post(`jobs/${job.id}/cancel`)),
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
      button("button", "Retry", () => api.post(`jobs/${job.id}/retry`)),
      button("button.quiet", "Dismiss", () => api.remove(`jobs/${job.id}`)),
    ),
  ];
  const heading = h(
    "div.row",
    h("h2.grow.fault", "Failed"),
    jobs.length > 1 && button("button", "Retry all", () => api.post("jobs/retry")),
  );
  return (
    jobs.length > 0 &&
    h("section.panel.failures", heading, table(["Job", "Cause", ""], jobs.map(row)))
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
