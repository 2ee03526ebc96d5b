// Shots as keyframes with a cursor. Every page that shows shots labels them through this.

import * as api from "./api.js";
import { button, fill, h, key, onKeys, toast } from "./dom.js";
import { picked, togglePicked, tray } from "./examples.js";
import { decimal, fileName, link, span, viewUrl } from "./format.js";
import * as labels from "./labels.js";
import { train } from "./tasks.js";
import { Viewer } from "./viewer.js";

const PAGE = 96;
const LEGEND = [
  ["← ↑ ↓ →", "Move"],
  ["Y", "Right"],
  ["N", "Wrong"],
  ["U", "Undo"],
  ["R", "Retrain"],
  ["Space", "Play"],
  ["M", "More like this"],
  ["X", "Pick as example"],
  ["V", "Video"],
];

/** For `load`, where all the shots are at hand. */
export const pagesOf = (shots) => (n, offset) => shots.slice(offset, offset + n);

export class Grid {
  /**
   * @param load Gives up to `n` shots after the first `offset`.
   * @param concept What Y and N label. Without one, `onNoConcept` is called instead.
   */
  constructor({ load, concept, signal, onNoConcept }) {
    Object.assign(this, {
      load,
      concept,
      onNoConcept,
      tiles: new Map(),
      shots: [],
      offset: 0,
      at: 0,
    });
    this.verdicts = new Map();
    this.list = h("ol.grid", { "aria-label": "Shots" });
    this.viewer = new Viewer(this);
    const end = h("div");
    const keys = h(
      "div.keys",
      LEGEND.map(([name, text]) => h("span", h("kbd", name), text)),
    );
    const undo = button("button.touch", "Undo last label", labels.undo);
    this.element = h("section.shots", this.list, end, h("footer.legend", tray, keys, undo));
    this.nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.more(), {
      rootMargin: "900px",
    });
    this.watchEnd = () => (this.nearEnd.disconnect(), this.nearEnd.observe(end));
    this.listen(signal);
  }

  get shot() {
    return this.shots[this.at];
  }

  /** Add the next page, unless that is being done. */
  more() {
    return (this.loading ??= this.addPage().finally(() => (this.loading = null)));
  }

  async addPage() {
    if (this.exhausted) return;
    const page = await this.load(PAGE, this.offset);
    await this.readVerdicts(page);
    this.offset += page.length;
    this.exhausted = page.length < PAGE;
    // A ranking may have gained shots since the last page was read.
    for (const shot of page.filter(({ shot_id }) => !this.tiles.has(shot_id))) {
      this.tiles.set(
        shot.shot_id,
        this.list.appendChild(this.tile(shot, this.shots.push(shot) - 1)),
      );
      this.paint(shot);
    }
    this.watchEnd();
  }

  async readVerdicts(shots) {
    if (!this.concept || !shots.length) return;
    await labels.sent();
    const query = { concept: this.concept, shot: shots.map((shot) => shot.shot_id) };
    const said = await api.get("labels", query).catch(api.ifMissing({}));
    Object.entries(said).forEach(([id, positive]) => this.verdicts.set(id, positive));
  }

  tile(shot, at) {
    const act = (action) => () => (this.moveTo(at), action());
    const tool = (name, symbol, title, action) =>
      h(
        `button.${name}`,
        { title, "aria-label": title, tabindex: -1, onclick: act(action) },
        symbol,
      );
    const picture = h("img", { loading: "lazy", decoding: "async", alt: "", src: viewUrl(shot) });
    return h(
      "li.tile",
      h("button.frame", { onclick: act(() => this.viewer.open()) }, picture),
      shot.rank && h("span.rank", { "aria-hidden": "true" }, shot.rank),
      h(
        "div.tools",
        tool("pick", "+", "Pick as example", () => togglePicked(shot)),
        tool("yes", "✓", "Right", () => this.judge(true)),
        tool("no", "✕", "Wrong", () => this.judge(false)),
      ),
      h(
        "div.caption",
        { "aria-hidden": "true", title: `${shot.source}, ${span(shot)}` },
        h("span.name", fileName(shot.source)),
        shot.end_s > shot.start_s && h("span.muted", span(shot).split("–")[0]),
        shot.score != null && h("strong", decimal(shot.score)),
      ),
    );
  }

  paint(shot) {
    const tile = shot && this.tiles.get(shot.shot_id);
    if (!tile) return;
    const verdict = { true: "right", false: "wrong" }[this.verdicts.get(shot.shot_id)];
    const [current, example] = [shot.shot_id === this.shot.shot_id, picked.has(shot.shot_id)];
    const states = [verdict, current && "current", example && "picked"].filter(Boolean);
    tile.className = ["tile", ...states].join(" ");
    tile.firstChild.tabIndex = current ? 0 : -1;
    const said = [
      shot.rank && `Rank ${shot.rank}`,
      fileName(shot.source),
      span(shot),
      verdict,
      example && "example",
    ];
    tile.firstChild.ariaLabel = said.filter(Boolean).join(", ");
    if (current) this.viewer.update();
  }

  moveTo(at) {
    const left = this.shot;
    if (!this.shots[at]) return;
    this.at = at;
    [left, this.shot].forEach((shot) => this.paint(shot));
    const tile = this.tiles.get(this.shot.shot_id);
    tile.firstChild.focus({ preventScroll: true });
    tile.scrollIntoView({ block: "nearest" });
  }

  /** Go to a shot that may be on a page not yet added. */
  async reveal(shotId) {
    while (!this.tiles.has(shotId) && !this.exhausted) await this.more();
    this.moveTo(this.shots.findIndex((shot) => shot.shot_id === shotId));
  }

  /** Label the current shot and move on: past labelled ones, unless this was a correction. */
  judge(positive) {
    if (!this.shot) return;
    if (!this.concept) return (this.viewer.close(), this.onNoConcept());
    const before = this.verdicts.get(this.shot.shot_id);
    if (before !== positive) labels.add(this.concept, this.shot, positive, before);
    const due = (shot, at) =>
      at > this.at && (before != null || this.verdicts.get(shot.shot_id) == null);
    this.moveTo(this.shots.findIndex(due));
  }

  onVerdict({ concept, shot, positive, undone }) {
    const shown = concept === this.concept && this.tiles.has(shot.shot_id);
    if (concept === this.concept) this.verdicts.set(shot.shot_id, positive);
    this.paint(shot);
    if (undone && shown) this.reveal(shot.shot_id);
    else if (undone) toast(`Took back the ${concept} label on ${fileName(shot.source)}.`);
  }

  similarLink() {
    return link("shots", { like: this.shot.shot_id, concept: this.concept });
  }

  videoLink() {
    return link("video", { shot: this.shot.shot_id, concept: this.concept });
  }

  listen(signal) {
    const columns = () => getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    const ifShot = (action) => () => this.shot && action();
    const play = ifShot(() => this.viewer.open());
    const actions = {
      arrowleft: () => this.moveTo(this.at - 1),
      arrowright: () => this.moveTo(this.at + 1),
      arrowup: () => this.moveTo(this.at - columns()),
      arrowdown: () => this.moveTo(Math.min(this.at + columns(), this.shots.length - 1)),
      y: () => this.judge(true),
      n: () => this.judge(false),
      u: labels.undo,
      r: () => (this.concept ? train(this.concept) : this.onNoConcept()),
      " ": play,
      enter: play,
      m: ifShot(() => (location.hash = this.similarLink())),
      x: ifShot(() => togglePicked(this.shot)),
      v: ifShot(() => (location.hash = this.videoLink())),
    };
    onKeys(actions, signal);
    labels.events.addEventListener("verdict", ({ detail }) => this.onVerdict(detail), { signal });
    addEventListener("picked", () => this.shots.forEach((shot) => this.paint(shot)), { signal });
    signal.addEventListener("abort", () => (this.nearEnd.disconnect(), this.viewer.close()));
  }
}

/** A grid for a page that belongs to no concept, with the controls that choose one. */
export function freeGrid(load, { page, query, signal }) {
  const { concept } = query;
  const names = h("datalist", { id: "concept-names" });
  api.get("concepts").then((all) =>
    fill(
      names,
      all.map(({ name }) => h("option", { value: name })),
    ),
  );
  const onchange = ({ target }) => {
    const chosen = { ...query, concept: target.value.trim() || null, at: grid.shot?.shot_id };
    location.replace(link(page, chosen));
  };
  const attributes = {
    list: names.id,
    value: concept,
    placeholder: "Any name",
    maxlength: 200,
    autocomplete: "off",
  };
  const input = h("input", { ...attributes, onchange });
  const onNoConcept = () => (
    input.focus(),
    toast("First name the concept that you are labelling.")
  );
  const grid = new Grid({ load, concept, signal, onNoConcept });
  const retrain =
    concept && button("button.primary", ["Retrain now", key("R")], () => train(concept));
  return [grid, h("div.actions", h("label.inline", "Label as", input), names, retrain)];
}
