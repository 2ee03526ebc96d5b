// Plays a video from any time, to mark a range and label it. While it is open, the keys are its own.

import * as api from "./api.js";
import { pick } from "./bins.js";
import { button, fill, h, key, onKeys, toast } from "./dom.js";
import { clock, span } from "./format.js";
import { Player } from "./player.js";
import { Transcript } from "./transcript.js";
import { changed, redraw, watch } from "./watch.js";

const STEP_S = 1;
/** A playhead that was sent to a time may stop this far from it. */
const SLACK_S = 0.05;
/** How much of the transcript is at hand on either side of the playhead. */
const REACH_S = 600;
const REREAD_MS = 20_000;

export class Deck {
  marks = {};

  /** @param detail What `shots/ID` says of the whole video as a stretch. */
  constructor(grid, timeline, detail, { query, signal }) {
    Object.assign(this, { grid, timeline, query, signal });
    this.player = new Player(detail.shot, timeline.whole, detail);
    const { video } = this.player;
    for (const type of ["timeupdate", "ended", "volumechange"])
      video.addEventListener(type, () => this.update());
    this.transcript = new Transcript(detail.shot.video_id, (time) => {
      video.muted = false;
      this.open(time, true);
    });
    this.transcript.accompany(this.player);
    // Words may come after the shots.
    watch(async () => this.isOpen && this.readAround(this.player.time), {
      signal,
      everyMs: REREAD_MS,
    });
    video.onclick = () => this.toggle();
    // The focus is taken back, or Space would press the last button again.
    const press = (selector, action, ...label) =>
      h(selector, { type: "button", onclick: () => (this.focus(), action()) }, label);
    const [time, verb, sound, range] = ["strong.time", "span", "span", "span.range"].map((it) =>
      h(it),
    );
    this.parts = { time, verb, sound, range, said: h("span.row") };
    this.parts.purpose = h("strong.purpose.changes");
    [this.parts.score, this.parts.keep] = [h("span.score.muted"), h("span")];
    const controls = h(
      "div.stack.grow",
      h("div.actions", time, this.parts.score, this.parts.purpose, range, this.parts.said),
      h(
        "div.actions",
        press("button", () => this.toggle(), verb, key("Space")),
        press("button.changes", () => this.mark("start_s"), "In", key("I")),
        press("button.changes", () => this.mark("end_s"), "Out", key("O")),
        press("button.wide.changes", () => this.keep(), this.parts.keep, key("B")),
        press("button.yes.changes", () => this.judge(true), "Right", key("Y")),
        press("button.no.changes", () => this.judge(false), "Wrong", key("N")),
        press("button.changes", () => this.undo(), "Undo", key("U")),
        press("button.quiet", () => (video.muted = !video.muted), sound),
        press("button.quiet", () => this.close(), "Close", key("Esc")),
      ),
      h(
        "div.keys",
        h("span", h("kbd", "← →"), "A second"),
        h("span", h("kbd", "↑ ↓"), "Previous or next moment"),
        h("span", h("kbd", "+ −"), "Zoom"),
      ),
    );
    this.element = h(
      "section.deck",
      { hidden: true, tabindex: -1, "aria-label": "Player" },
      h("div.screen", this.player.nodes),
      controls,
      this.transcript.element,
    );
    grid.list.addEventListener("click", () => this.close(), { capture: true });
    signal.addEventListener("abort", () => (this.keys?.abort(), video.pause()));
    // Naming another concept loads the page again, with what `update` has left in its address.
    const [at, start_s, end_s] = [query.t, query.in, query.out].map(seconds);
    this.marks = { start_s, end_s };
    if (at != null) this.open(at, false);
  }

  get isOpen() {
    return !this.element.hidden;
  }

  open(time, play) {
    if (!this.isOpen) this.listen();
    this.element.hidden = false;
    this.grid.viewer.close();
    this.grid.isAside = true;
    this.seek(time, play);
    this.focus();
  }

  close() {
    if (!this.isOpen) return;
    this.keys.abort();
    this.player.run(false);
    this.element.hidden = true;
    this.grid.isAside = false;
    this.marks = {};
    this.update();
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  seek(time, play) {
    this.player.seek(time, play);
    this.update();
  }

  toggle() {
    this.player.run(!this.player.isPlaying);
    this.update();
  }

  /** Set one end of the range at the playhead. The other goes if it would be on the wrong side. */
  mark(end) {
    if (!this.isOpen) this.open(this.grid.shot.start_s, true);
    const here = { [end]: this.player.time };
    const marks = { ...this.marks, ...here };
    this.marks = marks.end_s <= marks.start_s ? here : marks;
    this.update();
  }

  judge(positive) {
    const { grid, marks, timeline } = this;
    if (!isRange(marks))
      return toast("First mark where the range starts and ends, with In and Out.");
    if (!grid.labeller) return (this.player.run(false), grid.onNoConcept());
    grid.labeller.add({ ...timeline.shotAt(marks.start_s), stretch: marks }, positive);
    this.marks = {};
    this.update();
  }

  /** What would go to the bin: the marked range, or else the moment or the shot that is playing. */
  get keepable() {
    const { marks, player, timeline } = this;
    const time = player.time + SLACK_S;
    if ((marks.start_s ?? marks.end_s) != null) return ["range", marks];
    const moment = timeline.followed?.moments.find((it) => it.start_s <= time && time < it.end_s);
    return moment ? ["moment", moment] : ["shot", timeline.shotAt(time)];
  }

  keep() {
    const [, { start_s, end_s, concept }] = this.keepable;
    if (!isRange({ start_s, end_s })) return toast("Mark the range’s other end first.");
    pick({ shot_id: this.timeline.shotAt(start_s).shot_id, start_s, end_s, concept });
    this.marks = {};
    this.update();
  }

  /** A range that is taken back is marked again, to be corrected. */
  undo() {
    const { labeller } = this.grid;
    const last = labeller?.last;
    if (last && !(last.shot.stretch && last.shot.video_id === this.grid.shot.video_id))
      this.close();
    if (!last || !this.isOpen) return this.grid.undo();
    labeller.undo();
    this.marks = last.shot.stretch;
    this.seek(this.marks.start_s, false);
  }

  /** Go to the next or the previous moment: of the lane that is followed, if it has any. */
  jump(direction) {
    const all = this.timeline.tracks.flatMap(({ moments }) => moments);
    const own = this.timeline.followed?.moments ?? [];
    // As on any player, going back from just after a start passes over it.
    const slack = direction < 0 && this.player.isPlaying ? STEP_S : SLACK_S;
    const ahead = ({ start_s }) => direction * (start_s - this.player.time);
    const [next] = (own.length ? own : all)
      .filter((moment) => ahead(moment) > slack)
      .sort((a, b) => ahead(a) - ahead(b));
    if (next) this.seek(next.start_s);
    else toast(`There is no ${direction > 0 ? "later" : "earlier"} moment.`);
  }

  update() {
    const { grid, marks, parts, player, timeline } = this;
    const time = this.isOpen ? player.time : undefined;
    Object.assign(this.query, { t: time, in: marks.start_s, out: marks.end_s });
    timeline.point(time, marks);
    if (!this.isOpen) return;
    if (!(Math.abs(time - this.readAt) < REACH_S / 2)) this.readAround(time);
    const end = (at) => (at == null ? "…" : clock(at, 1));
    const isMarked = (marks.start_s ?? marks.end_s) != null;
    const words = {
      time: clock(time, 1),
      verb: player.isPlaying ? "Pause" : "Play",
      sound: player.video.muted ? "Unmute" : "Mute",
      purpose: grid.purpose,
      score: timeline.explain(time),
      keep: `Add ${this.keepable[0]} to bin`,
      range: isMarked ? `${end(marks.start_s)}–${end(marks.end_s)}` : "",
    };
    for (const [name, text] of Object.entries(words))
      if (parts[name].textContent !== text) fill(parts[name], text);
    const holds = ({ concept, start_s, end_s }) =>
      concept === grid.concept && start_s - SLACK_S <= time && time < end_s;
    redraw(parts.said, labelHere, timeline.labels.findLast(holds));
  }

  readAround(time) {
    this.readAt = time;
    return this.transcript.load({ start_s: Math.max(time - REACH_S, 0), end_s: time + REACH_S });
  }

  listen() {
    const actions = {
      " ": () => this.toggle(),
      arrowleft: () => this.seek(this.player.time - STEP_S),
      arrowright: () => this.seek(this.player.time + STEP_S),
      arrowup: () => this.jump(-1),
      arrowdown: () => this.jump(1),
      y: () => this.judge(true),
      n: () => this.judge(false),
      u: () => this.undo(),
      b: () => this.keep(),
      escape: () => this.close(),
    };
    onKeys(actions, (this.keys = new AbortController()).signal, this.element);
  }
}

const isRange = ({ start_s, end_s }) => start_s < end_s;
const seconds = (text) => (parseFloat(text) >= 0 ? parseFloat(text) : undefined);

function labelHere(label) {
  if (!label) return null;
  const remove = () => api.remove(`labels/${label.label_id}`).catch(api.ifMissing()).then(changed);
  return [
    h("span.muted", `${span(label, 1)} is marked ${label.positive ? "right" : "wrong"}.`),
    button("button.link.changes", "Remove the label", remove),
  ];
}
