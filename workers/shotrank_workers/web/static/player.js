// Plays a shot, or a stretch of its video, which the server encodes a part at a time.

import * as api from "./api.js";
import { fill, h } from "./dom.js";
import { viewUrl, withQuery } from "./format.js";

const WARM_UP_S = 8;

let muted = true;

/** Sends "part" when it turns to another. Times are seconds of the video. */
export class Player extends EventTarget {
  /** What was asked for. The element itself is paused for a while between two parts. */
  isPlaying = false;

  /**
   * @param stretch `{start_s, end_s}`, or nothing for the whole shot.
   * @param detail What `shots/ID` says of that stretch.
   */
  constructor(shot, stretch, detail, { controls = false, loop = false } = {}) {
    super();
    Object.assign(this, { stretch, detail, path: `shots/${shot.shot_id}/clip` });
    this.span = stretch ?? detail.shot;
    const poster = viewUrl({ ...detail.shot, stretch });
    const video = h("video", { controls, playsinline: true, loop: loop && detail.parts === 1 });
    const fault = h("p.fault", { role: "alert" });
    const still = h("img", { src: poster, alt: "The keyframe", hidden: true });
    Object.assign(this, { video, nodes: [video, still, fault] });
    const showFault = (cause) => (fill(fault, cause), (still.hidden = !(video.hidden = !!cause)));
    if (controls) video.poster = poster;
    video.muted = muted;
    video.onvolumechange = () => (muted = video.muted);
    video.onloadstart = () => showFault();
    video.ontimeupdate = () => video.duration - video.currentTime < WARM_UP_S && this.warmNext();
    video.onended = () => {
      if (!loop && this.part + 1 === detail.parts) return this.run(false);
      this.turnTo((this.part + 1) % detail.parts, this.isPlaying);
    };
    video.onerror = async () => {
      const cause = await api.refusalOf(this.path, this.query(this.part));
      if (video.error) showFault(cause ?? "This browser cannot play H.264.");
    };
  }

  get time() {
    return Math.min(this.startOf(this.part) + this.video.currentTime, this.span.end_s);
  }

  startOf(part) {
    return this.span.start_s + part * this.detail.part_s;
  }

  query(part) {
    return { ...this.stretch, part };
  }

  turnTo(part, play = true) {
    this.part = part;
    this.video.src = withQuery(`api/${this.path}`, this.query(part));
    this.run(play);
    this.dispatchEvent(new Event("part"));
  }

  seek(time, play = this.isPlaying) {
    const since = Math.min(Math.max(time, this.span.start_s), this.span.end_s) - this.span.start_s;
    const part = Math.min(Math.floor(since / this.detail.part_s), this.detail.parts - 1);
    if (part !== this.part || this.video.error) this.turnTo(part, play);
    this.video.currentTime = since - part * this.detail.part_s;
    this.run(play);
  }

  run(play) {
    this.isPlaying = play;
    // A refusal to play is either an error, which is shown, or a seek that came in between.
    if (play) this.video.play().catch(() => {});
    else this.video.pause();
  }

  /** Have the next part encoded while this one ends. */
  warmNext() {
    const next = this.part + 1;
    if (next >= this.detail.parts || next === this.warmed || this.video.paused) return;
    const url = withQuery(`api/${this.path}`, this.query((this.warmed = next)));
    fetch(url, { headers: { Range: "bytes=0-0" } }).catch(() => {});
  }
}
