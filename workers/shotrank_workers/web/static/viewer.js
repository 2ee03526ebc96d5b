// The grid's current shot, large: its clip, its tomographs, and how its score came about.

import * as api from "./api.js";
import * as bins from "./bins.js";
import { fill, h, isTyping, key, meter, openDialog } from "./dom.js";
import { decimal, fileName, link, moment, span, stretchOf, viewUrl, wholly } from "./format.js";
import { photo } from "./photo.js";
import { closeOnBack } from "./places.js";
import { Player } from "./player.js";
import { Transcript } from "./transcript.js";

const TOMOGRAPHS = { ch: "Middle row through time", cv: "Middle column through time" };
const CONCEPTS_SHOWN = 6;
const LONGEST_LINK = 40;
const SETTLE_MS = 120;
/** How much of the transcript shows around a shot, and plays after a word beyond it. */
const CONTEXT_S = 15;

export class Viewer {
  constructor(grid) {
    this.grid = grid;
  }

  get isOpen() {
    return Boolean(this.dialog?.open);
  }

  /** Whether a shot that stands for a stretch is being shown whole instead. */
  get showsWhole() {
    return this.isOpen && this.whole;
  }

  toggleWhole() {
    if (!this.isOpen || !stretchOf(this.shot)) return;
    this.show(this.shot, !this.whole);
    this.update();
  }

  togglePause() {
    this.player?.run(this.player.video.paused);
  }

  togglePick() {
    return bins.toggle(this.shown, this.grid.pickedAs);
  }

  open() {
    if (this.isOpen) return;
    this.shot = null;
    this.content = h("div.viewer-content", { tabindex: -1, autofocus: true });
    this.dialog = h("dialog.viewer", { "aria-label": "Shot" }, this.content);
    closeOnBack(openDialog(this.dialog));
    // This event comes late, when the focus may have gone to a field on purpose.
    const refocus = () => isTyping() || this.isOpen || this.grid.focus(false);
    this.dialog.addEventListener("close", refocus);
    this.update();
  }

  close() {
    this.dialog?.close();
  }

  focus() {
    this.content.focus({ preventScroll: true });
  }

  /** Follow the grid's cursor and verdicts. */
  update() {
    if (!this.isOpen) return;
    const { grid, content } = this;
    if (this.shot !== grid.shot) this.show((this.shot = grid.shot));
    const { positive, elsewhere, saving } = grid.verdict(this.shot);
    content.classList.toggle("saving", Boolean(saving));
    content.querySelector(".yes").ariaPressed = positive === true;
    content.querySelector(".no").ariaPressed = positive === false;
    const isBinned = Boolean(bins.pickOf(this.shown));
    const keep = content.querySelector(".keep");
    keep.ariaPressed = isBinned;
    keep.title = `${isBinned ? "Take out of" : "Add to"} ${bins.bin.name}`;
    keep.firstChild.data = isBinned ? "★ In the bin" : "☆ Add to bin";
    const ended = grid.atEnd && grid.exhausted ? ". No unlabelled shot follows." : "";
    const other =
      elsewhere == null || ended
        ? ""
        : `. Marked ${elsewhere ? "right" : "wrong"} elsewhere in the shot.`;
    content.querySelector(".purpose").textContent = grid.purpose + ended + other;
  }

  async show(listed, whole = false) {
    const { grid } = this;
    const shot = whole ? wholly(listed) : listed;
    const [stretch, turn] = [stretchOf(shot), (this.turn = Symbol())];
    const times = h("p.muted", span(stretch ?? shot, 2));
    Object.assign(this, { whole, shown: shot, player: null });
    const [screen, tomographs, facts] = [
      h("div.screen", h("img", { src: viewUrl(shot), alt: "" })),
      h("div.tomographs"),
      h("div.facts"),
    ];
    // The focus is taken back, or Space would press the last button again.
    const press = (selector, action, ...label) =>
      h(selector, { type: "button", onclick: () => (this.focus(), action()) }, label);
    const steer = (way, label, name) =>
      press("button", () => grid.refine(way, listed), label, key(name));
    const title = h("div.grow", h("h2", { title: shot.source }, fileName(shot.source)), times);
    const actions = h(
      "div.actions",
      press("button.yes.changes", () => grid.judge(true), "Right", key("Y")),
      press("button.no.changes", () => grid.judge(false), "Wrong", key("N")),
      press("button.keep.changes", () => this.togglePick(), "", key("B")),
      h("span.grow"),
      press("button.quiet", () => grid.back(), "Previous", key("←")),
      press("button.quiet", () => grid.moveTo(grid.at + 1), "Next", key("→")),
    );
    const similar = grid.refine ? "Search by this" : "More like this";
    const onward = h(
      "div.actions",
      grid.refine && [steer("more", "More like this", "+"), steer("less", "Less like this", "−")],
      h("a.button", { href: grid.similarLink() }, similar, key("M")),
      h("a.button", { href: grid.videoLink() }, "Video", key("V")),
    );
    const header = h(
      "header",
      title,
      press("button.quiet", () => this.close(), "Close", key("Esc")),
    );
    const controls = h("div.controls", h("strong.purpose.changes"), actions, onward);
    fill(this.content, header, screen, controls, tomographs, facts);
    this.focus();

    // Shots that the cursor only passes over are not worth encoding.
    const asked = api.get(`shots/${shot.shot_id}`, stretch);
    const [detail] = await Promise.all([asked, api.pause(SETTLE_MS)]);
    if (this.turn !== turn || !this.isOpen) return;
    const scores = h("div.stack");
    fill(facts, this.play(screen, shot, stretch, detail), catalogue(detail), scores);
    const { start_s, end_s } = stretchOf(listed) ?? detail.shot;
    if (start_s !== detail.shot.start_s || end_s !== detail.shot.end_s) {
      const other = whole ? `Only ${span({ start_s, end_s })}` : `Whole shot, ${span(detail.shot)}`;
      const toggle = press("button.link", () => this.toggleWhole(), other);
      fill(times, span(stretch ?? detail.shot, 2), " · ", toggle, " ", key("W"));
    }
    const figure = ([view, text]) =>
      h("figure", h("img", { src: viewUrl(shot, view), alt: "" }), h("figcaption", text));
    fill(
      tomographs,
      Object.entries(TOMOGRAPHS)
        .filter(([view]) => detail.views.includes(view))
        .map(figure),
    );
    const explained =
      detail.scores.find(({ concept }) => concept === grid.concept) ?? detail.scores[0];
    if (!explained)
      return void fill(scores, h("p.muted", "Scores show here once a concept has been trained."));
    const shares = await api.get(`shots/${shot.shot_id}/detectors`, { concept: explained.concept });
    fill(scores, detectors(explained, shares), concepts(detail.scores));
  }

  /** Start the clip, and return the transcript that follows it. */
  play(screen, shot, stretch, detail) {
    let player;
    const start = (stretch, detail) => {
      player = this.player = new Player(shot, stretch, detail, { controls: true, loop: true });
      transcript.accompany(player);
      fill(screen, playing(player));
    };
    const transcript = new Transcript(detail.shot.video_id, async (time) => {
      if (!player) return;
      if (time < player.span.start_s || time >= player.span.end_s) {
        const onward = { start_s: time, end_s: Math.max(detail.shot.end_s, time + CONTEXT_S) };
        start(onward, await api.get(`shots/${shot.shot_id}`, onward));
      }
      player.video.muted = false;
      player.seek(time, true);
      this.focus();
    });
    if (detail.parts) start(stretch, detail);
    else fill(screen, photo(shot));
    const { start_s, end_s } = stretch ?? detail.shot;
    const around = { start_s: Math.max(start_s - CONTEXT_S, 0), end_s: end_s + CONTEXT_S };
    transcript.load(
      around,
      shot.text_kind ? { kind: shot.text_kind, track: shot.text_track } : undefined,
    );
    return transcript.element;
  }
}

function playing(player) {
  const { parts } = player.detail;
  const choose = h(
    "select.corner",
    { "aria-label": "Part of the shot", onchange: () => player.turnTo(choose.selectedIndex) },
    Array.from({ length: parts }, (_, at) => h("option", `Part ${at + 1} of ${parts}`)),
  );
  player.addEventListener("part", () => (choose.selectedIndex = player.part));
  player.turnTo(0);
  return [player.nodes, parts > 1 && choose];
}

const shotsWith = (filter, text) =>
  h("a", { href: link("shots", filter), title: "Show all its shots" }, text);

function catalogue({ video, entry: { keys, metadata } }) {
  const rows = [
    ["Source", shotsWith({ video: video.video_id }, video.source)],
    [keys.length > 1 ? "Keys" : "Key", keys.join(", ")],
    ["Recorded", video.recorded_at && moment(video.recorded_at)],
    ["Ingested", video.ingested_at && moment(video.ingested_at)],
    ["Size", `${video.width}×${video.height}`],
    ...Object.entries(metadata).map(([name, value]) => [
      name,
      value.length > LONGEST_LINK ? value : shotsWith({ meta: `${name}=${value}` }, value),
    ]),
  ];
  const row = ([name, value]) => Boolean(value) && [h("dt", name), h("dd", { dir: "auto" }, value)];
  return h("section", h("h3", "Catalogue"), h("dl.catalogue", rows.map(row)));
}

function detectors({ concept, score }, shares) {
  const row = ({ detector, view, score, share }) =>
    h(
      share ? "tr" : "tr.muted",
      h("th", { scope: "row", title: `Looks at the view ${view}` }, detector),
      h("td", meter(score), decimal(score)),
      h("td", `${Math.round(share * 100)}%`),
    );
  const head = h(
    "tr",
    ["Detector", "Its score", "Share"].map((text) => h("th", { scope: "col" }, text)),
  );
  const title = h("h3", h("span.grow", concept), h("span", decimal(score)));
  return h(
    "section",
    title,
    h("table.scores.detectors", h("thead", head), h("tbody", shares.map(row))),
  );
}

function concepts(scores) {
  const row = ({ concept, score }) =>
    h(
      "tr",
      h("th", { scope: "row" }, h("a", { href: link("concept", { concept }) }, concept)),
      h("td", meter(score), decimal(score)),
    );
  const rows = scores.slice(0, CONCEPTS_SHOWN).map(row);
  return (
    scores.length > 1 && h("section", h("h3", "Best concepts"), h("table.scores", h("tbody", rows)))
  );
}
