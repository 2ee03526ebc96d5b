// Training and promotion, followed in a notice that outlasts a change of page.

import * as api from "./api.js";
import { button, h, toast } from "./dom.js";
import { count, decimal, link, measured, plainly } from "./format.js";
import * as labels from "./labels.js";
import { announce, say } from "./notices.js";
import { changed } from "./watch.js";

const POLL_MS = 250;
const RETRY_MS = 1000;
const MOST_ADOPTED = 3;

/** For the id of each job that this tab has followed, the promise of its end. */
const followed = new Map();
/** For a concept's name, the promise of the id of the training that this tab started last. */
const latest = new Map();
/** For each title, the notice of its last end, which the next one makes untrue. */
const ended = new Map();

export function describeJob(job, stages) {
  const doing = stages[job.stage] ?? "Preparing";
  if (job.error) return `Will try again: ${plainly(job.error)}`;
  if (hasNotBegun(job)) return "Waiting for its turn";
  return job.steps > 1 ? `${doing}, ${job.steps_done} of ${job.steps}` : doing;
}

const hasNotBegun = ({ state, stage }) => state === "queued" && stage === "plan";

export function jobProgress(job) {
  return h("progress", {
    "aria-label": "Progress",
    ...(job?.steps > 1 && { max: job.steps, value: job.steps_done }),
  });
}

const trainingTitle = (concepts) =>
  `Training ${concepts.length > 1 ? count(concepts.length, "concept") : (concepts[0] ?? "all concepts")}`;

/** Train one concept, or all, on the labels given so far. The server has trainings take turns. */
export function train(concept) {
  const concepts = concept ? [concept] : [];
  const title = trainingTitle(concepts);
  const notice = begin(title);
  const start = async (earlierId) => {
    await labels.sent();
    const earlier = earlierId && (await api.get(`jobs/${earlierId}`).catch(() => null));
    if (earlier && hasNotBegun(earlier)) {
      notice.remove();
      toast("A training is waiting its turn already, and will use these labels.");
      return earlierId;
    }
    // Measured now, so that both figures are on today's hold-out labels.
    const before = concept && (await evaluation(concept));
    const { job_id } = await api.post("training", { concepts });
    follow(title, job_id, () => trainingOutcome(job_id, before), notice);
    return job_id;
  };
  const started = Promise.resolve(latest.get(concept)).then(start).catch(notStarted(title, notice));
  latest.set(concept, started);
  return started;
}

export const followTraining = ({ job_id, concepts }) =>
  follow(trainingTitle(concepts), job_id, () => trainingOutcome(job_id));

/** Follow the trainings that began before this page was loaded, or elsewhere. */
export async function adoptTrainings() {
  const trainings = await api.get("training");
  await Promise.all(latest.values()); // Those that this tab is starting get their own notices.
  trainings.slice(0, MOST_ADOPTED).forEach(followTraining);
}

export const promote = (concept, version) =>
  switchModel(`Switching ${concept}`, "models/promote", { concept, version });

export const rollBack = (concept) =>
  switchModel(`Rolling back ${concept}`, "models/rollback", { concept });

async function switchModel(title, path, body) {
  const notice = begin(title);
  const outcome = async () => {
    const { name, model_version } = await api.get("concept", { concept: body.concept });
    return ["done", h("p", `${name} now ranks by version ${model_version}.`)];
  };
  await api
    .post(path, body)
    .then(({ job_id }) => follow(title, job_id, outcome, notice), notStarted(title, notice));
}

function begin(title) {
  for (const [earlier, notice] of ended)
    if (earlier === title || !notice.matches(".failed")) notice.remove();
  return say(h("div"), "", h("strong", title), jobProgress());
}

function end(title, notice, tone, content) {
  ended.get(title)?.remove();
  ended.set(title, announce(tone, content, notice));
}

const notStarted = (title, notice) => (error) =>
  end(title, notice, "failed", h("p", h("strong", `${title} did not start. `), api.causeOf(error)));

/**
 * Show a job's progress, and then the tone and content that `outcome` gives, if any.
 * Resolves to the cause if the job failed.
 */
export function follow(title, jobId, outcome, notice) {
  if (!followed.has(jobId)) followed.set(jobId, track(title, jobId, outcome, notice));
  else notice?.remove();
  return followed.get(jobId);
}

async function track(title, jobId, outcome, notice = begin(title)) {
  let shown;
  const show = (text, progress) => {
    if (text !== shown) say(notice, "", h("strong", title), progress, h("span.muted", text));
    shown = text;
  };
  /** A request that fails says nothing of the job. */
  const persist = async (request) => {
    for (; ; await api.pause(RETRY_MS)) {
      try {
        return await request();
      } catch (error) {
        if (!error.mayPass) throw error;
        show(`Its progress is not known. ${api.causeOf(error)}`);
      }
    }
  };
  try {
    const { stages } = await persist(api.setup);
    for (; ; await api.pause(POLL_MS)) {
      const job = await persist(() => api.get(`jobs/${jobId}`));
      if (job.state === "failed") throw new Error(plainly(job.error));
      if (job.state === "done") break;
      show(describeJob(job, stages), jobProgress(job));
    }
    if (outcome) end(title, notice, ...(await persist(outcome)));
    else notice.remove();
  } catch (error) {
    followed.delete(jobId); // It can be retried, under the same id.
    end(title, notice, "failed", h("p", h("strong", `${title} failed. `), api.causeOf(error)));
    return api.causeOf(error);
  } finally {
    changed();
  }
}

const evaluation = (concept, version) =>
  api.get("evaluation", { concept, version }).catch(() => null);

const name = (concept) => h("a", { href: link("concept", { concept }) }, concept);

/** What was not trained comes first, and then what was set aside. */
async function trainingOutcome(jobId, before) {
  const { models, skipped } = await api.get(`training/${jobId}`);
  const passedOver = Object.entries(skipped).map(([concept, why]) =>
    h("p", name(concept), ` was not trained. ${plainly(why)}`),
  );
  const aside = models.filter(({ state }) => state === "rejected");
  const tone = passedOver.length ? "failed" : aside.length ? "pending" : "done";
  if (models.length + passedOver.length > 1) {
    const counts = [
      passedOver.length && `${count(passedOver.length, "concept")} not trained`,
      aside.length && `${count(aside.length, "new model")} set aside`,
      `${count(models.length - aside.length, "concept")} retrained`,
    ];
    const summary = h("p", h("strong", `${counts.filter(Boolean).join(", ")}.`));
    return [tone, [summary, passedOver, aside.map(setAside)]];
  }
  if (!models.length) return [tone, passedOver];
  const [model] = models;
  const now = await evaluation(model.concept);
  return [tone, [aside.length ? setAside(model) : made(model), now && accuracy(now, before)]];
}

function made({ concept, version, state }) {
  if (state === "active") return h("p", name(concept), ` now ranks by version ${version}.`);
  return h("p", name(concept), `: version ${version} was trained, but is not the active one.`);
}

function setAside({ concept, version, reason }) {
  const anyway = button("button.link.changes", "Use it anyway", () => promote(concept, version));
  return h("p", name(concept), `: version ${version} was set aside. ${reason} `, anyway);
}

function accuracy(now, before) {
  const { concept, model_version } = now;
  if (now.ap == null) {
    const href = link("concept", { concept, tab: "holdout" });
    return h("p", "To see its AP, ", h("a", { href }, "label more hold-out shots"), ".");
  }
  const comparable =
    before?.ap != null &&
    before.model_version !== model_version &&
    before.positives === now.positives &&
    before.shots === now.shots;
  const earlier = comparable && ` Version ${before.model_version} had ${decimal(before.ap)}.`;
  return h("p", `Version ${model_version} has ${measured(now)}.`, earlier);
}
