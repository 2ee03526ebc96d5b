// A video along its length: its shots, and each concept's curve, threshold, moments and labels.

import { button, fill, h } from "./dom.js";
import { clock, count, decimal, link } from "./format.js";

/** A lane is drawn in this many columns, however many windows it shows. */
const COLUMNS = 1000;
const SNAP_PX = 6;
const ZOOM = 4;
const NARROWEST_S = 10;

export class Timeline {
  labels = [];
  /** The concept whose lane was clicked last. */
  clicked = null;

  /**
   * @param grid The concept that it labels always has a lane.
   * @param onPick Called with the time that was clicked.
   */
  constructor(shots, grid, onPick) {
    Object.assign(this, { shots, grid, onPick });
    this.whole = this.view = { start_s: shots[0].start_s, end_s: shots.at(-1).end_s };
    this.lanes = h("div.lanes");
    const zoom = (symbol, title, factor) =>
      button("button", symbol, () => this.zoom(factor), { title, "aria-label": title });
    this.overview = h("div.overview", {
      title: "The whole video",
      onclick: (event) => onPick(timeAt(event, this.whole)),
    });
    const entry = (selector, text) => h("span", h(selector), text);
    this.element = h(
      "section.panel.timeline",
      { "aria-label": "Timeline" },
      this.lanes,
      h("div.row", zoom("−", "Zoom out", 1 / ZOOM), zoom("+", "Zoom in", ZOOM)),
      this.overview,
      h(
        "p.symbols.muted",
        h("span.grow", "Click to play from there, and to mark a range."),
        entry("i.threshold", "Threshold"),
        entry("i.moments", "Moment"),
        entry("i.yes", "Right"),
        entry("i.no", "Wrong"),
      ),
    );
  }

  /** The track that the player explains, and whose moments it goes by. */
  get followed() {
    return this.tracks.find(({ concept }) => concept === (this.clicked ?? this.grid.concept));
  }

  shotAt(time) {
    return this.shots.find(({ end_s }) => time < end_s) ?? this.shots.at(-1);
  }

  /** A track's score at a time, in words. */
  explain(time, { concept, curve, threshold } = this.followed ?? {}) {
    if (!curve) return "";
    const score = curve.at(this.windows.findIndex(([, end_s]) => time < end_s));
    return `${concept} ${decimal(score)}, threshold ${decimal(threshold)}`;
  }

  /** Take new `tracks` and `windows`, or `labels`. */
  show(data) {
    Object.assign(this, data);
    const names = [...this.tracks, ...this.labels].map(({ concept }) => concept);
    const concepts = [...new Set([this.grid.concept, ...names])].filter(Boolean);
    const { start_s, end_s } = this.view;
    const cuts = this.bars(
      this.shots.filter((_, at) => at % 2),
      0,
      100,
      0,
    );
    const tick = (quarter) =>
      h("span", clock(start_s + ((end_s - start_s) * quarter) / 4, end_s - start_s < 20 ? 1 : 0));
    fill(
      this.lanes,
      h("span.muted", "Shots"),
      this.lane("div.lane.cuts", "Cuts", [], h("path", { d: cuts })),
      concepts.map((concept) => this.track(concept)),
      h("span"),
      h("div.ruler.muted", [0, 1, 2, 3, 4].map(tick)),
    );
    this.overview.style.setProperty("--in", share(start_s, this.whole));
    this.overview.style.setProperty("--out", share(end_s, this.whole));
    this.point(this.time, this.marks);
  }

  track(concept) {
    const track = this.tracks.find((it) => it.concept === concept) ?? {};
    const { curve, threshold, moments = [] } = track;
    const bar = (label) =>
      h(label.positive ? "path.yes" : "path.no", { d: this.bars([label], 86, 100) });
    const said = this.labels.filter((it) => it.concept === concept && overlap(it, this.view));
    const lane = this.lane(
      "div.lane",
      `${concept}: ${curve ? count(moments.length, "moment") : "no scores"}`,
      moments,
      curve && [
        h("path.moments", { d: this.bars(moments, 0, 82) }),
        h("path.curve", { d: this.area(curve) }),
        h("path.threshold", { d: `M0 ${level(threshold)}H${COLUMNS}` }),
      ],
      said.map(bar),
    );
    lane.onpointermove = (event) => {
      const time = timeAt(event, this.view);
      lane.title = [clock(time, 1), this.explain(time, track)].filter(Boolean).join(": ");
    };
    lane.addEventListener("click", () => (this.clicked = concept), { capture: true });
    const attributes = { href: link("concept", { concept }), title: concept };
    return [h(concept === this.grid.concept ? "a.labelled" : "a", attributes, concept), lane];
  }

  lane(selector, description, moments, ...paths) {
    const onclick = (event) => {
      const time = timeAt(event, this.view);
      // A brief moment in a long video is too narrow to hit, let alone at its start.
      const reach = (SNAP_PX / event.currentTarget.clientWidth) * length(this.view);
      const gap = ({ start_s }) => Math.abs(start_s - time);
      const [near] = moments.filter((it) => gap(it) < reach).sort((a, b) => gap(a) - gap(b));
      this.onPick(near?.start_s ?? time);
    };
    const box = { viewBox: `0 0 ${COLUMNS} 100`, preserveAspectRatio: "none" };
    return h(selector, { role: "img", "aria-label": description, onclick }, h("svg", box, paths));
  }

  column(time) {
    return Math.min(Math.max(share(time, this.view), 0), 1) * COLUMNS;
  }

  /** A path of a rectangle for each span in view. */
  bars(spans, top, bottom, narrowest = 2) {
    const bar = ({ start_s, end_s }) => {
      const left = this.column(start_s);
      const right = Math.max(this.column(end_s), left + narrowest);
      return `M${left.toFixed(2)} ${top}H${right.toFixed(2)}V${bottom}H${left.toFixed(2)}Z`;
    };
    return spans
      .filter((it) => overlap(it, this.view))
      .map(bar)
      .join("");
  }

  /** Each column is as high as its best window, so that no peak is lost however brief. */
  area(curve) {
    const best = new Float32Array(COLUMNS);
    this.windows.forEach(([start_s, end_s], at) => {
      const last = Math.ceil(this.column(end_s));
      for (let column = Math.floor(this.column(start_s)); column < last; column++)
        best[column] = Math.max(best[column], curve[at] ?? 0);
    });
    const step = (score, at) => (score === best[at - 1] ? "" : `H${at}V${level(score)}`);
    return `M0 ${level(0)}${Array.from(best, step).join("")}H${COLUMNS}V${level(0)}Z`;
  }

  /** Place the playhead and the marks, any of which may be missing. The view follows the first. */
  point(time, marks = {}) {
    Object.assign(this, { time, marks });
    if (time < this.view.start_s || time > this.view.end_s) return this.zoom(1);
    const { start_s, end_s } = marks;
    // With one mark, the range runs from it to the playhead.
    const ends = (start_s ?? end_s) == null ? [] : [start_s ?? time, end_s ?? time];
    const [from, to] = ends.sort((a, b) => a - b);
    for (const [name, at] of Object.entries({ head: time, in: from, out: to }))
      this.lanes.style.setProperty(`--${name}`, at == null ? -1 : share(at, this.view));
  }

  zoom(factor) {
    const { whole, view } = this;
    const width = Math.min(Math.max(length(view) / factor, NARROWEST_S), length(whole));
    const middle = this.time ?? (view.start_s + view.end_s) / 2;
    const start_s = Math.max(middle - width / 2, whole.start_s);
    const end_s = start_s + width;
    const last = { start_s: Math.max(whole.end_s - width, whole.start_s), end_s: whole.end_s };
    this.show({ view: end_s < whole.end_s && width < length(whole) ? { start_s, end_s } : last });
  }
}

export const zoomKeys = (timeline) => ({
  "+": () => timeline.zoom(ZOOM),
  "=": () => timeline.zoom(ZOOM),
  "-": () => timeline.zoom(1 / ZOOM),
});

const length = ({ start_s, end_s }) => end_s - start_s;
const share = (time, span) => (time - span.start_s) / length(span);
const overlap = (one, other) => one.start_s < other.end_s && other.start_s < one.end_s;
const level = (score) => (82 - 80 * score).toFixed(1);

function timeAt({ clientX, currentTarget }, span) {
  const { left, width } = currentTarget.getBoundingClientRect();
  return span.start_s + Math.min(Math.max((clientX - left) / width, 0), 1) * length(span);
}
