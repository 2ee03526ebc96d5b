// Training and promotion, followed in a banner that outlasts a change of page.

import * as api from "./api.js";
import { button, fill, h } from "./dom.js";
import { decimal, link } from "./format.js";
import * as labels from "./labels.js";

const POLL_MS = 200;
const banners = document.getElementById("tasks");
const underWay = new Set();

const clearEnded = () => banners.querySelectorAll(".ended").forEach((old) => old.remove());
addEventListener("hashchange", clearEnded);

export const isBusy = () => underWay.size > 0;

/** Have the current page read its data again. */
export const refresh = () => dispatchEvent(new Event("refresh"));

export function describeJob(job, stages) {
  const doing = stages[job.stage] ?? "Preparing";
  if (job.error) return `Will try again: ${job.error}`;
  return job.steps > 1 ? `${doing}, ${job.steps_done} of ${job.steps}` : doing;
}

export function jobProgress(job) {
  return h("progress", {
    "aria-label": "Progress",
    ...(job?.steps > 1 && { max: job.steps, value: job.steps_done }),
  });
}

/** Train one concept, or all, and say how the AP changed. */
export async function train(concept) {
  let before;
  const start = async () => {
    await labels.sent();
    // Measured now, so that both figures are on today's hold-out labels.
    before = concept && (await api.get("evaluation", { concept }).catch(api.ifMissing()));
    return api.post("training", { concepts: concept ? [concept] : [] });
  };
  await follow(`Training ${concept ?? "all concepts"}`, start, (id) => trainingOutcome(id, before));
}

export function promote(concept, version) {
  const start = () => api.post("models/promote", { concept, version });
  return follow(`Switching ${concept}`, start, () =>
    h("p", `${concept} now ranks by version ${version}.`),
  );
}

export function rollBack(concept) {
  const start = () => api.post("models/rollback", { concept });
  return follow(`Rolling back ${concept}`, start, () =>
    h("p", `${concept} ranks by its earlier model again.`),
  );
}

/** Start a job and show its progress, then what `outcome` makes of its id. */
export async function follow(title, start, outcome) {
  if (underWay.has(title)) return;
  underWay.add(title);
  clearEnded();
  const banner = banners.appendChild(h("div.task", h("strong", title), jobProgress()));
  const end = (state, ...content) => {
    banner.classList.add("ended", state);
    fill(
      banner,
      h("div.grow", content),
      button("button.quiet", "Dismiss", () => banner.remove()),
    );
  };
  let labelledMeanwhile = false;
  labels.events.addEventListener("verdict", () => (labelledMeanwhile = true), { once: true });
  try {
    const [{ job_id }, { stages }] = await Promise.all([start(), api.setup()]);
    for (
      let job;
      (job = await api.get(`jobs/${job_id}`)).state !== "done";
      await api.pause(POLL_MS)
    ) {
      if (job.state === "failed") throw new Error(job.error);
      const text = describeJob(job, stages);
      if (banner.querySelector("span")?.textContent !== text) {
        fill(banner, h("strong", title), jobProgress(job), h("span.muted", text));
      }
    }
    end("done", outcome ? await outcome(job_id) : `${title}: done.`);
    if (!outcome && !labelledMeanwhile) banner.remove();
    // Shots that moved under someone's fingers would get each other's labels.
    if (!labelledMeanwhile) refresh();
    else
      banner.lastChild.before(
        button("button", "Show the result", () => (banner.remove(), refresh())),
      );
  } catch (error) {
    end("failed", h("p", h("strong", `${title} failed. `), error.message));
  } finally {
    underWay.delete(title);
  }
}

export async function trainingOutcome(jobId, before) {
  const { models, skipped } = await api.get(`training/${jobId}`);
  const name = (concept) => h("a", { href: link("concept", { concept }) }, concept);
  const made = ({ concept, version, state, reason, holdout_ap }) => {
    if (state === "rejected") {
      const anyway = button("button.link", "Use it anyway", () => promote(concept, version));
      return h("p", name(concept), `: version ${version} was set aside. ${reason} `, anyway);
    }
    const change = before?.ap == null ? "" : `${decimal(before.ap)} → `;
    const ap =
      holdout_ap == null
        ? [
            "To see its AP, ",
            h(
              "a",
              { href: link("concept", { concept, tab: "holdout" }) },
              "label some hold-out shots",
            ),
            ".",
          ]
        : ["Hold-out AP ", h("strong", change + decimal(holdout_ap))];
    return h("p", name(concept), ` now ranks by version ${version}. `, ap);
  };
  const passedOver = ([concept, why]) => h("p", name(concept), ` was not trained. ${why}`);
  return [models.map(made), Object.entries(skipped).map(passedOver)];
}
