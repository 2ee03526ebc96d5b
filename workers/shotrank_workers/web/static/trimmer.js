// Plays a bin's picks, and sets where each starts and ends while its footage is on the screen.

import * as api from "./api.js";
import { bin, trim, undo } from "./bins.js";
import { fill, h, key, onKeys, openDialog, toast } from "./dom.js";
import { clock, decimal, fileName, link, span } from "./format.js";
import { photo } from "./photo.js";
import { closeOnBack } from "./places.js";
import { Player } from "./player.js";

/** How much footage is at hand on either side of a pick, and how much more each request adds. */
const MARGIN_S = 5;
const PHOTO_MS = 2000;
const USUAL_RATE = 25;

export class Trimmer {
  /** @param onTurn Is given each pick that it turns to. */
  constructor(onTurn, signal) {
    this.onTurn = onTurn;
    bin.addEventListener("change", () => this.follow(), { signal });
    signal.addEventListener("abort", () => this.dialog?.close());
  }

  /** With `onward`, each pick is followed by the next, until the user takes over. */
  open(pick, { onward = false } = {}) {
    this.content = h("div.trimmer-content", { tabindex: -1, autofocus: true });
    this.dialog = h("dialog.viewer.trimmer", { "aria-label": "Pick" }, this.content);
    const keys = new AbortController();
    this.dialog.addEventListener("close", () => keys.abort());
    closeOnBack(openDialog(this.dialog));
    const ifPlays = (action) => () => this.player && action();
    const actions = {
      " ": ifPlays(() => this.toggle()),
      i: ifPlays(() => this.mark("start_s")),
      o: ifPlays(() => this.mark("end_s")),
      p: ifPlays(() => this.playPick()),
      arrowleft: ifPlays(() => this.step(-1)),
      arrowright: ifPlays(() => this.step(1)),
      j: ifPlays(() => this.step(-Math.round(this.rate))),
      l: ifPlays(() => this.step(Math.round(this.rate))),
      arrowup: () => this.turn(-1),
      arrowdown: () => this.turn(1),
    };
    onKeys(actions, keys.signal, this.dialog);
    this.onward = onward;
    return this.show(pick);
  }

  turn(by) {
    const next = bin.picks[this.pick.place - 1 + by];
    if (next) return this.show(next);
    if (!this.onward) toast(`That is the ${by > 0 ? "last" : "first"} pick.`);
    this.onward = false;
  }

  /** Keep to the pick as the bin has it, after a trim or an undo. */
  follow() {
    if (!this.dialog?.open) return;
    const now = bin.picks.find(({ pick_id }) => pick_id === this.pick.pick_id);
    if (!now) return this.dialog.close();
    const isSame = ["start_s", "end_s", "place"].every((it) => now[it] === this.pick[it]);
    this.pick = now;
    if (!isSame) this.describe();
  }

  async show(pick) {
    this.player?.run(false);
    Object.assign(this, { pick, player: null, loading: null });
    this.onTurn(pick);
    this.lay();
    this.describe();
    const { screen, controls } = this.parts;
    const isLeft = () => this.parts.screen !== screen || !this.dialog.open;
    try {
      if (!pick.shot_id) throw new Error("Its video has been removed. Add it again to play this.");
      if (pick.end_s > pick.start_s) {
        const { video } = await api.get(`shots/${pick.shot_id}`);
        if (isLeft()) return;
        [this.rate, this.length_s] = [video.frame_rate || USUAL_RATE, video.duration_s];
        await this.reach(pick.start_s - MARGIN_S, pick.end_s + MARGIN_S);
        if (isLeft()) return;
        controls.disabled = false;
        return this.playPick();
      }
      fill(screen, photo(pick));
    } catch (error) {
      fill(screen, h("p.fault", { role: "alert" }, api.causeOf(error)));
    }
    await api.pause(PHOTO_MS);
    if (this.onward && !isLeft()) this.turn(1);
  }

  lay() {
    // The focus is taken back, or Space would press the last button again.
    const press = (selector, action, label, title) => {
      const onclick = () => (this.content.focus({ preventScroll: true }), action());
      return h(selector, { type: "button", onclick, title, "aria-label": title }, label);
    };
    const seconds = (end, label) => {
      const onchange = ({ target }) => {
        if (!target.reportValidity()) return;
        const frame = Math.round(target.value * this.rate);
        this.content.focus({ preventScroll: true });
        this.set(end, this.timeOf(frame));
        this.go(frame - (end === "end_s"));
      };
      const limits = { type: "number", min: 0, step: "any", required: true };
      return h("input", { ...limits, "aria-label": `${label}, in seconds`, onchange });
    };
    const scrubber = h("input", {
      type: "range",
      "aria-label": "Playhead",
      oninput: () => this.go(+scrubber.value),
      onpointerup: () => this.content.focus({ preventScroll: true }),
    });
    const parts = (this.parts = {
      screen: h("div.screen"),
      controls: h("fieldset.stack", { disabled: true }),
      band: h("div.band", scrubber),
      scrubber,
      title: h("h2"),
      times: h("p.muted"),
      time: h("strong.time", "0:00.00"),
      verb: h("span", "Play"),
      sound: h("span", "Unmute"),
      start_s: seconds("start_s", "In"),
      end_s: seconds("end_s", "Out"),
    });
    const widen = (before, after) => async () => {
      const [{ start_s, end_s }, frame] = [this.player.span, this.frame];
      if (await this.reach(start_s - before, end_s + after)) this.go(frame);
    };
    const end = (name, label, letter) =>
      h(
        "div.row.end",
        press("button", () => this.mark(name), [`${label} here`, key(letter)]),
        parts[name],
      );
    fill(
      parts.controls,
      h(
        "div.row",
        press("button.quiet", widen(2 * MARGIN_S, 0), "«", "Show earlier footage"),
        parts.band,
        press("button.quiet", widen(0, 2 * MARGIN_S), "»", "Show later footage"),
      ),
      h(
        "div.actions",
        parts.time,
        press("button.play", () => this.toggle(), [parts.verb, key("Space")]),
        press("button", () => this.step(-1), "‹", "A frame back"),
        press("button", () => this.step(1), "›", "A frame on"),
        press("button", () => this.playPick(), ["Play the pick", key("P")]),
        press("button.quiet", () => (this.player.video.muted ^= true), parts.sound),
      ),
      h("div.actions.changes", end("start_s", "In", "I"), end("end_s", "Out", "O")),
    );
    const { pick } = this;
    parts.controls.classList.toggle("idle", !(pick.end_s > pick.start_s));
    const href = link("video", { id: pick.video_id, t: pick.start_s });
    fill(
      this.content,
      h(
        "header",
        h("div.grow", parts.title, parts.times),
        press("button.quiet", () => this.dialog.close(), ["Close", key("Esc")]),
      ),
      parts.screen,
      parts.controls,
      h(
        "div.actions.onward",
        press("button.quiet.changes", undo, ["Undo", key("Z")]),
        pick.shot_id && h("a.button.quiet", { href }, "Video"),
        h(
          "div.keys.grow",
          h("span", h("kbd", "← →"), "A frame"),
          h("span", h("kbd", "J L"), "A second"),
        ),
        press("button.quiet", () => this.turn(-1), ["Previous", key("↑")]),
        press("button.quiet", () => this.turn(1), ["Next", key("↓")]),
      ),
    ).focus({ preventScroll: true });
  }

  describe() {
    const { pick, parts } = this;
    const length = pick.end_s > pick.start_s && ` · ${decimal(pick.end_s - pick.start_s)} s`;
    fill(parts.title, fileName(pick.source)).title = pick.source;
    fill(parts.times, `Pick ${pick.place} of ${bin.picks.length} · ${span(pick, 2)}`, length);
    for (const end of ["start_s", "end_s"]) parts[end].value = +pick[end].toFixed(3);
    if (this.player) this.update();
  }

  timeOf(frame) {
    return Math.min(frame / this.rate, this.length_s);
  }

  /** The number of the frame that is shown, or that is being fetched. */
  get frame() {
    const { last } = this.framesOf(this.player.span);
    return this.wanted ?? Math.min(Math.floor(this.player.time * this.rate + 0.01), last);
  }

  framesOf({ start_s, end_s }) {
    return { first: Math.round(start_s * this.rate), last: Math.round(end_s * this.rate) - 1 };
  }

  /** Have this footage at hand, as far as the video goes. False if other was asked for since. */
  async reach(from_s, to_s) {
    const { first, last } = this.framesOf({ start_s: Math.max(from_s, 0), end_s: to_s });
    const stretch = { start_s: this.timeOf(first), end_s: this.timeOf(last + 1) };
    const asked = (this.loading = api.get(`shots/${this.pick.shot_id}`, stretch));
    const detail = await asked;
    if (asked !== this.loading || !this.dialog.open) return false;
    this.player?.run(false);
    const player = (this.player = new Player(this.pick, stretch, detail));
    const { video } = player;
    const tick = () => {
      if (player !== this.player || !video.isConnected) return;
      this.update();
      if (!video.paused) requestAnimationFrame(tick);
    };
    video.addEventListener("play", () => requestAnimationFrame(tick));
    for (const type of ["timeupdate", "ended", "volumechange"])
      video.addEventListener(type, () => player === this.player && this.update());
    video.onclick = () => this.toggle();
    fill(this.parts.screen, player.nodes);
    this.wanted = null;
    return true;
  }

  /** Show a frame, from beyond the footage at hand too. With `until`, play to that time. */
  async go(frame, until) {
    frame = Math.max(Math.min(frame, this.framesOf({ end_s: this.length_s }).last), 0);
    // A seek to a frame's very start may show the one before it.
    const time = (frame + 0.5) / this.rate;
    const { start_s, end_s } = this.player.span;
    if (until == null) this.onward = false;
    this.until = this.wanted = this.loading = null;
    if (time < start_s || (until ?? time) > end_s) {
      this.wanted = frame;
      this.player.run(false);
      const [from_s, to_s] = [time - MARGIN_S, (until ?? time) + MARGIN_S];
      const isNear = from_s < end_s && start_s < to_s;
      const wider = [time < start_s ? from_s : start_s, (until ?? time) > end_s ? to_s : end_s];
      if (!(await this.reach(...(isNear ? wider : [from_s, to_s])))) return;
    }
    this.until = until;
    this.player.seek(time, until != null);
    this.update();
  }

  step(frames) {
    return this.go(this.frame + frames);
  }

  playPick() {
    return this.go(this.framesOf(this.pick).first, this.pick.end_s);
  }

  toggle() {
    const { player } = this;
    if (!player.isPlaying && this.frame >= this.framesOf(player.span).last) return this.playPick();
    Object.assign(this, { until: null, onward: false });
    player.run(!player.isPlaying);
    this.update();
  }

  /** The frame that is shown becomes the pick's first, or its last. */
  mark(end) {
    this.until = null;
    this.onward = false;
    this.set(end, this.timeOf(this.frame + (end === "end_s")));
  }

  /** An end that passes the other takes it along, so that a pick can be moved in either order. */
  async set(end, time) {
    const wish = ({ start_s, end_s }) => {
      const length_s = end_s - start_s;
      if (end === "start_s" && time >= end_s)
        return { start_s: time, end_s: Math.min(time + length_s, this.length_s) };
      if (end === "end_s" && time <= start_s)
        return { start_s: Math.max(time - length_s, 0), end_s: time };
      return { [end]: time };
    };
    await trim(this.pick, wish);
    this.describe(); // A time that was refused must not stay in its field.
  }

  update() {
    const { parts, player, pick } = this;
    const { first, last } = this.framesOf(player.span);
    const isOver = player.video.ended && !player.isPlaying;
    if (this.until != null && (isOver || player.time >= this.until - 0.5 / this.rate))
      return this.finish();
    const share = (time) =>
      (time - player.span.start_s) / (player.span.end_s - player.span.start_s);
    parts.band.style.setProperty("--in", Math.max(share(pick.start_s), 0));
    parts.band.style.setProperty("--out", Math.min(share(pick.end_s), 1));
    Object.assign(parts.scrubber, { min: first, max: last, value: this.frame });
    const words = {
      time: clock(this.timeOf(this.frame), 2),
      verb: player.isPlaying ? "Pause" : "Play",
      sound: player.video.muted ? "Unmute" : "Mute",
    };
    for (const [name, text] of Object.entries(words))
      if (parts[name].textContent !== text) fill(parts[name], text);
    parts.scrubber.ariaValueText = words.time;
  }

  /** The pick has been played: go on to the next, or rest on its last frame. */
  finish() {
    this.until = null;
    if (this.onward && bin.picks[this.pick.place]) return this.turn(1);
    this.go(this.framesOf(this.pick).last);
  }
}
