// A video's words, in step with its player. A click on a word plays from there.

import * as api from "./api.js";
import { button, fill, h } from "./dom.js";
import { KINDS, clock } from "./format.js";

/** A playhead that was sent to a time may stop this far before it. */
const SLACK_S = 0.05;

export class Transcript {
  element = h("section.transcript", { "aria-label": "Transcript", hidden: true });
  timed = [];

  /** @param onPick Is given the time of a word that was clicked. */
  constructor(videoId, onPick) {
    Object.assign(this, { path: `videos/${videoId}/transcript`, onPick });
  }

  /** Show the cues of a time range, in a `{kind, track}` or else the one that was last shown. */
  async load(range, which = this.which) {
    const turn = (this.turn = Symbol());
    this.range = range;
    const found = await api.get(this.path, { ...which, ...range }).catch(api.ifMissing());
    if (turn !== this.turn || JSON.stringify(found) === JSON.stringify(this.found)) return;
    const { kind, track, cues, tracks } = (this.found = found) ?? {};
    this.which = kind ? { kind, track } : undefined;
    this.timed = [];
    this.element.hidden = !kind;
    if (!kind) return;
    this.list = h(
      "ol",
      cues.length ? cues.map((cue) => this.line(cue)) : h("li.muted", "No words here."),
    );
    const save = (format) =>
      button(
        "button.link",
        format.toUpperCase(),
        () => api.download(this.path, { kind, track, format }),
        {
          title: "Download all of it",
        },
      );
    fill(this.element, h("div.row", this.heading(tracks), save("srt"), save("vtt")), this.list);
    this.follow(this.time);
  }

  heading(tracks) {
    const name = ({ kind, track }) => [KINDS[kind], track].filter(Boolean).join(", ");
    if (tracks.length === 1) return h("h3.grow", name(tracks[0]));
    const option = (each) => h("option", { selected: name(each) === name(this.which) }, name(each));
    const onchange = ({ target }) => (
      target.blur(),
      this.load(this.range, tracks[target.selectedIndex])
    );
    return h("div.grow", h("select", { "aria-label": "Words", onchange }, tracks.map(option)));
  }

  line(cue) {
    const piece = ({ start_s, end_s, text }) => {
      // A drag that selects some text is no click.
      const onclick = () => getSelection().isCollapsed && this.onPick(start_s);
      const element = h("span.word", { onclick }, text.trim());
      this.timed.push({ start_s, end_s, element });
      return [text.match(/^\s*/)[0], element, text.match(/\s*$/)[0]];
    };
    const words = cue.words.map(([start_s, end_s, text]) => ({ start_s, end_s, text }));
    const go = button("button.link", clock(cue.start_s), () => this.onPick(cue.start_s));
    return h("li", go, h("p", { dir: "auto" }, (words.length ? words : [cue]).map(piece)));
  }

  /** Mark what is said or shown at a time, and keep it in sight. */
  follow(time) {
    this.time = time;
    let arrived;
    for (const { start_s, end_s, element } of this.timed) {
      const isNow = start_s <= time + SLACK_S && time + SLACK_S < end_s;
      if (isNow === element.classList.contains("now")) continue;
      if (element.classList.toggle("now", isNow)) arrived = element;
    }
    // Under the pointer it stays still, lest a click land on another word.
    if (arrived && !this.list.matches(":hover"))
      this.list.scrollTop = arrived.offsetTop - this.list.clientHeight / 3;
  }

  /** A player's own `timeupdate` comes too seldom for single words. */
  accompany(player) {
    const { video } = player;
    const step = () => video.isConnected && this.follow(player.time);
    const run = () => (step(), video.isConnected && !video.paused && requestAnimationFrame(run));
    video.addEventListener("play", () => requestAnimationFrame(run));
    video.addEventListener("timeupdate", step);
  }
}
