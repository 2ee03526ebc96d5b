// One video: its shots along its length, with a track for each concept that scores high in it.

import * as api from "./api.js";
import { ask, button, checkbox, h } from "./dom.js";
import { unpick } from "./examples.js";
import { clock, count, decimal, fileName, link, span } from "./format.js";
import { freeGrid, pagesOf } from "./grid.js";
import { announce } from "./notices.js";

export async function videoPage(visit) {
  const { id, shot, at = shot } = visit.query;
  const videoId = id ?? (await api.get(`shots/${encodeURIComponent(shot)}`)).shot.video_id;
  const { video, shots, tracks } = await api.get(`videos/${encodeURIComponent(videoId)}`);
  const [grid, controls] = await freeGrid(pagesOf(shots), visit);
  await grid.more();
  if (at) await grid.reveal(at);

  const facts = [
    count(shots.length, "shot"),
    video.duration_s > 0 && clock(video.duration_s),
    `${video.width}×${video.height}`,
    video.frame_rate && `${+video.frame_rate.toFixed(3)} fps`,
    video.start_timecode && `starts at ${video.start_timecode}`,
  ];
  const title = h(
    "div.grow",
    h("h1", { title: video.source }, fileName(video.source)),
    h("p.muted", facts.filter(Boolean).join(" · ")),
  );
  controls.prepend(button("button.quiet.danger", "Remove", () => askRemove(video, shots)));
  const play = async (shot) => (await grid.reveal(shot.shot_id), grid.viewer.open());
  return [
    h("header.page", title, controls),
    video.error && h("p.fault", video.error),
    timeline(video, shots, tracks, play),
    grid.element,
  ];
}

/** A shortcut for the pointer. The grid below reaches the same shots by keyboard. */
function timeline({ duration_s }, shots, tracks, play) {
  const lane = (scores) => {
    const cell = (shot, at) => {
      const title = scores ? `${span(shot, 1)}: ${decimal(scores[at])}` : span(shot, 1);
      const length = duration_s ? (shot.end_s - shot.start_s) / duration_s : 1;
      return h("span", {
        title,
        "--length": length,
        "--share": scores?.[at] ?? 0,
        onclick: () => play(shot),
      });
    };
    const best = scores && shots[scores.indexOf(Math.max(...scores))];
    return h(
      scores ? "div.lane" : "div.lane.cuts",
      { role: "img", "aria-label": best ? `Highest at ${span(best)}` : "Cuts" },
      shots.map(cell),
    );
  };
  const track = ({ concept, scores }) => [
    h("a", { href: link("concept", { concept }) }, concept),
    lane(scores),
  ];
  const ticks = [0, 1, 2, 3, 4].map((quarter) =>
    h("span", clock((duration_s * quarter) / 4, duration_s < 20 ? 1 : 0)),
  );
  const ruler = duration_s > 0 && [h("span"), h("div.ruler.muted", ticks)];
  return h(
    "section.panel.timeline",
    { "aria-label": "Timeline" },
    h("span.muted", "Shots"),
    lane(),
    tracks.map(track),
    ruler,
  );
}

function askRemove(video, shots) {
  const name = fileName(video.source);
  const remove = async ({ erase }) => {
    const removal = await api.remove(`videos/${video.video_id}`, { erase: Boolean(erase) });
    unpick(shots);
    location.replace(link("footage"));
    if (erase) announce(removal.leftovers.length ? "failed" : "pending", erased(name, removal));
  };
  ask(
    `Remove ${name}?`,
    "Remove",
    remove,
    h(
      "p",
      "Its shots leave every ranking, and its labels are kept. If it was uploaded, the upload is deleted. A file of your own is never touched.",
    ),
    checkbox(
      "erase",
      "Erase it",
      "Delete its labels, keyframes and clips too, at once. This cannot be undone.",
    ),
  );
}

function erased(name, { models, vocabularies, leftovers }) {
  const versions = models.map(({ concept, version }) => `${concept}, version ${version}`);
  const lines = [
    ...leftovers.map((leftover) => `Not erased: ${leftover}`),
    versions.length
      ? `Models that learned from it: ${versions.join("; ")}.`
      : "No model learned from it.",
    vocabularies.length > 0 &&
      `Vocabularies that were learned in part from it: ${vocabularies.length}.`,
  ];
  const heading = `${name} is erased${leftovers.length ? ", but not wholly" : ""}.`;
  return [h("strong", heading), lines.filter(Boolean).map((line) => h("p", line))];
}
