// One video: its shots along its length, with a track for each concept that scores high in it.

import * as api from "./api.js";
import { Deck } from "./deck.js";
import { ask, button, checkbox, h, meter, onKeys } from "./dom.js";
import { unpick } from "./examples.js";
import { clock, count, decimal, fileName, link, plainly } from "./format.js";
import { freeGrid, pagesOf } from "./grid.js";
import { entryPanel } from "./metadata.js";
import { announce } from "./notices.js";
import { Timeline, zoomKeys } from "./timeline.js";
import { watch } from "./watch.js";

const RESCORE_MS = 60_000;

export async function videoPage(visit) {
  const { id, shot, at = shot, t, concept } = visit.query;
  const videoId = id ?? (await api.get(`shots/${encodeURIComponent(shot)}`)).shot.video_id;
  const found = await api.get(`videos/${encodeURIComponent(videoId)}`, { concept });
  const { video, shots } = found;
  const [grid, controls] = await freeGrid(pagesOf(shots), visit);
  await grid.more();
  if (at && !t) await grid.reveal(at);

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
  controls.prepend(
    button("button.quiet.danger.changes", "Remove", () => askRemove(video, shots)),
    h("a.button", { href: link("shots", { video: video.video_id }) }, "Filter its shots"),
  );
  const plays = shots.at(-1)?.end_s > 0;
  const [timeline, deck] = plays ? await alongItsLength(found, grid, visit) : photoScores(found);
  return [
    h("header.page", title, controls),
    video.error && h("p.fault", plainly(video.error)),
    await entryPanel(video.video_id, visit.signal),
    timeline,
    grid.element,
    deck,
  ];
}

/** The timeline, and the deck that it plays in. Both are kept up to date, which moves no shot. */
async function alongItsLength({ video, shots, tracks, windows }, grid, visit) {
  const { signal } = visit;
  const path = `videos/${video.video_id}`;
  const timeline = new Timeline(shots, grid, (time) => deck.open(time, true));
  const [detail, labels] = await Promise.all([
    api.get(`shots/${shots[0].shot_id}`, timeline.whole),
    api.get(`${path}/labels`),
  ]);
  timeline.show({ tracks, windows, labels });
  const deck = new Deck(grid, timeline, detail, visit);

  const rescore = async () => {
    const { tracks, windows } = await api.get(path, { concept: grid.concept });
    timeline.show({ tracks, windows });
  };
  const relabel = async () => {
    const labels = await api.get(`${path}/labels`);
    if (JSON.stringify(labels) !== JSON.stringify(timeline.labels)) timeline.show({ labels });
    deck.update();
  };
  watch(rescore, { signal, everyMs: RESCORE_MS });
  const relabelNow = watch(relabel, { signal });
  grid.labeller?.addEventListener("saved", relabelNow, { signal });
  const marks = { i: () => deck.mark("start_s"), o: () => deck.mark("end_s") };
  onKeys({ ...marks, ...zoomKeys(timeline) }, signal, timeline.element);
  return [timeline.element, deck.element];
}

function photoScores({ tracks }) {
  const row = ({ concept, curve: [score] }) => [
    h("a", { href: link("concept", { concept }) }, concept),
    h("span", meter(score), decimal(score)),
  ];
  return [tracks.length > 0 && h("section.panel.timeline", h("div.lanes", tracks.map(row)))];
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
