// Shots as keyframes with a cursor. Every page that shows shots labels them through this.

import * as api from "./api.js";
import * as bins from "./bins.js";
import { ask, button, fill, h, isShown, key, keyHint, onKeys, toast } from "./dom.js";
import { picked, togglePicked, tray } from "./examples.js";
import { count, decimal, fileName, keyOf, link, seen, span, stretchOf, viewUrl } from "./format.js";
import * as labels from "./labels.js";
import { matched } from "./matched.js";
import { here, replaceInPlace } from "./places.js";
import { train } from "./tasks.js";
import { Viewer } from "./viewer.js";
import { watch } from "./watch.js";

const PAGE = 96;
const REREAD_BIN_MS = 15_000;
const WORDS = { true: "right", false: "wrong" };
const LEGEND = [
  ["Y", "Right", { changes: true }],
  ["N", "Wrong", { changes: true }],
  ["← ↑ ↓ →", "Move"],
  ["U", "Undo", { changes: true }],
  ["R", "Retrain", { changes: true }],
  ["Space", "Play"],
  ["M", "More like this"],
  ["B", "Add to bin", { changes: true }],
  ["X", "Pick as example", { changes: true }],
  ["V", "Video"],
];
const REFINING = [
  ["+ −", "More or less like this"],
  ["M", "Search by this"],
];

/** For `load`, where all the shots are at hand. */
export const pagesOf = (shots) => (n, offset) => shots.slice(offset, offset + n);

export class Grid {
  tiles = new Map();
  shots = [];
  offset = 0;
  at = 0;
  /** The cursor's shot has just been labelled, and there was none to go on to. */
  atEnd = false;
  /** Something else on the page has the keys. */
  isAside = false;

  /**
   * @param load Gives up to `n` shots after the first `offset`, the last of which is `last`.
   * @param labeller What Y and N label. Without one, `onNoConcept` is called instead.
   * @param onEnd Called when the last shot has been labelled.
   * @param asked The text that was searched for, if any.
   * @param refine For a search, steers it by a shot: "more" or "less" like that one.
   */
  constructor({ load, labeller, signal, onNoConcept, onEnd, asked, refine }) {
    Object.assign(this, { load, labeller, onNoConcept, onEnd, asked, refine });
    this.place = here();
    /** How many shots the page had when it was left, and which of them had the cursor. */
    this.before = { ...this.place };
    this.list = h("ol.grid", { "aria-label": "Shots" });
    this.viewer = new Viewer(this);
    this.subject = h("strong.purpose");
    const end = h("div");
    const keys = h(
      "div.keys",
      LEGEND.flatMap((it) => (refine && it[0] === "M" ? REFINING : [it])).map(keyHint),
    );
    const undo = button("button.touch.changes", "Undo label", () => this.undo());
    const state = h("div.aims.changes", this.subject, bins.binBadge(signal));
    this.legend = h("footer.legend", tray, state, keys, labeller && undo);
    this.element = h("section.shots", this.list, end, this.legend);
    this.nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.more(), {
      rootMargin: "900px",
    });
    this.watchEnd = () => (this.nearEnd.disconnect(), this.nearEnd.observe(end));
    this.listen(signal);
    this.repaint();
  }

  get concept() {
    return this.labeller?.name;
  }

  /** In words, what Y and N label. */
  get purpose() {
    if (!this.labeller) return "Not labelling";
    return `Labelling ${this.labeller.isNew ? "a new concept, " : ""}${this.concept}`;
  }

  /** The concept that picks are made under. One that is only named so far cannot be. */
  get pickedAs() {
    return this.labeller?.isNew ? undefined : this.concept;
  }

  verdict(shot) {
    return this.labeller?.verdict(shot) ?? {};
  }

  get shot() {
    return this.shots[this.at];
  }

  /** Add the next page, unless that is being done. */
  more() {
    return (this.loading ??= this.addPages().finally(() => (this.loading = null)));
  }

  async addPages() {
    do await this.addPage();
    while (!this.exhausted && this.shots.length < this.before.shots);
    this.before = {};
    this.place.shots = this.shots.length;
  }

  async addPage() {
    if (this.exhausted) return;
    const page = await this.load(PAGE, this.offset, this.last);
    await this.labeller?.read(page);
    this.offset += page.length;
    this.last = page.at(-1);
    this.exhausted = page.length < PAGE;
    // A ranking may have gained shots since the last page was read.
    for (const shot of page.filter((each) => !this.tiles.has(keyOf(each)))) {
      this.tiles.set(
        keyOf(shot),
        this.list.appendChild(this.tile(shot, this.shots.push(shot) - 1)),
      );
      if (keyOf(shot) === this.before.cursor) this.at = this.shots.length - 1;
    }
    this.repaint();
    this.watchEnd();
  }

  tile(shot, at) {
    const act = (action) => () => (this.moveTo(at, { scroll: false }), action());
    const tool = (name, symbol, title, action) =>
      h(
        `button.${name}`,
        { title, "aria-label": title, tabindex: -1, onclick: act(action) },
        symbol,
      );
    const picture = h("img", { loading: "lazy", decoding: "async", alt: "", src: viewUrl(shot) });
    const steer = (way, sign, word) => {
      const attributes = { "aria-label": `${word} like this`, title: `${word} like this` };
      const onclick = () => this.refine(way, shot);
      return h(`button.quiet.${way}`, { ...attributes, tabindex: -1, onclick }, `${sign} ${word}`);
    };
    const folded = `${count(shot.folded ?? 0, "near-duplicate")} folded into it`;
    return h(
      "li.tile",
      h("button.frame", { onclick: act(() => this.viewer.open()) }, picture),
      shot.rank && h("span.rank", { "aria-hidden": "true" }, shot.rank),
      h(
        "div.tools.changes",
        tool("keep", "☆", "Add to the bin", () => bins.toggle(shot, this.pickedAs)),
        tool("pick", "+", "Pick as example", () => togglePicked(shot)),
        tool("yes", "✓", "Right", () => this.judge(true, { scroll: false })),
        tool("no", "✕", "Wrong", () => this.judge(false, { scroll: false })),
      ),
      h(
        "div.caption",
        { "aria-hidden": "true", title: `${shot.source}, ${span(seen(shot))}` },
        h("span.name", fileName(shot.source)),
        shot.folded > 0 && h("span.folded", { title: folded }, `+${shot.folded}`),
        shot.end_s > shot.start_s &&
          h("span.muted", stretchOf(shot) ? span(seen(shot)) : span(shot).split("–")[0]),
        shot.score != null && score(shot),
      ),
      shot.text && matched(shot, this.asked),
      this.refine && h("div.steer", steer("more", "+", "More"), steer("less", "−", "Less")),
    );
  }

  repaint() {
    if (this.subject.textContent !== this.purpose) fill(this.subject, this.purpose);
    this.shots.forEach((shot) => this.paint(shot));
  }

  paint(shot) {
    const tile = this.tiles.get(keyOf(shot));
    const { positive, elsewhere, saving } = this.verdict(shot);
    const [verdict, ofShot] = [WORDS[positive], WORDS[elsewhere]];
    const [current, example] = [shot === this.shot, picked.has(shot.shot_id)];
    const binned = Boolean(bins.pickOf(shot));
    if (current) this.viewer.update();
    const states = [
      verdict,
      ofShot && `${ofShot}-elsewhere`,
      saving && "saving",
      current && (this.atEnd ? "left" : "current"),
      example && "picked",
      binned && "binned",
    ];
    const className = ["tile", ...states].filter(Boolean).join(" ");
    if (tile.className === className && tile.firstChild.ariaLabel) return;
    Object.assign(tile, { className, ariaBusy: saving });
    const title = binned ? "Take out of the bin" : "Add to the bin";
    const textContent = binned ? "★" : "☆";
    Object.assign(tile.querySelector(".keep"), { title, ariaLabel: title, textContent });
    tile.firstChild.tabIndex = current ? 0 : -1;
    const said = [
      shot.rank && `Rank ${shot.rank}`,
      fileName(shot.source),
      span(seen(shot)),
      shot.present && "present",
      verdict,
      ofShot && `${ofShot} elsewhere in the shot`,
      example && "example",
      binned && "in the bin",
      shot.folded > 0 && count(shot.folded, "near-duplicate"),
    ];
    tile.firstChild.ariaLabel = said.filter(Boolean).join(", ");
  }

  /** Move the cursor, or show it where it is if there is no such shot. */
  moveTo(at, { scroll = true } = {}) {
    const left = this.shot;
    if (!left) return;
    if (this.shots[at]) this.at = at;
    this.place.cursor = keyOf(this.shot);
    this.atEnd = false;
    [left, this.shot].forEach((shot) => this.paint(shot));
    this.focus(scroll);
  }

  /** From past the end, one step back is the shot that was just labelled. */
  back() {
    this.moveTo(this.atEnd ? this.at : this.at - 1);
  }

  focus(scroll = true) {
    const tile = this.tiles.get(keyOf(this.shot));
    tile.firstChild.focus({ preventScroll: true });
    if (scroll) tile.scrollIntoView({ block: "nearest" });
  }

  /** Go to a shot, by its id or its key, that may be on a page not yet added. */
  async reveal(name) {
    const find = () => this.shots.findIndex((shot) => [shot.shot_id, keyOf(shot)].includes(name));
    while (find() < 0 && !this.exhausted) await this.more();
    this.moveTo(find());
  }

  /** Those of these shots whose middles are in the window, and behind neither bar. */
  inSight(shots) {
    const top = Math.max(document.querySelector(".top").getBoundingClientRect().bottom, 0);
    const bottom = Math.min(this.legend.getBoundingClientRect().top, innerHeight);
    return shots.filter((shot) => {
      const { y, height } = this.tiles.get(keyOf(shot)).firstChild.getBoundingClientRect();
      return top < y + height / 2 && y + height / 2 < bottom;
    });
  }

  /** For a key: where the cursor has been scrolled away from, only bring it back. */
  ifSeen(action) {
    if (this.viewer.isOpen || this.inSight([this.shot]).length) return action();
    this.focus();
    toast("The cursor was out of sight, so nothing was done. Here it is.");
  }

  /** Label the current shot and move on: past labelled ones, unless this was a correction. */
  judge(positive, options) {
    if (!this.labeller) return (this.viewer.close(), this.onNoConcept());
    const corrected = !this.atEnd && this.verdict(this.shot).positive != null;
    const wasAtEnd = this.atEnd;
    if (!wasAtEnd) this.labeller.add(this.shot, positive, { whole: this.viewer.showsWhole });
    const due = (shot, at) => at > this.at && (corrected || this.verdict(shot).positive == null);
    const next = this.shots.findIndex(due);
    if (next >= 0) return this.moveTo(next, options);
    this.atEnd = true;
    this.paint(this.shot);
    if (!this.exhausted) return this.more();
    if (wasAtEnd) toast("No unlabelled shot follows. To change a label, go back to its shot.");
    this.onEnd?.();
  }

  /** Take back this concept's last label, and show its shot. */
  undo() {
    const label = this.labeller?.last;
    if (!label)
      return toast(`There is no ${this.concept ? `${this.concept} ` : ""}label to undo here.`);
    const { shot, positive } = label;
    if (this.tiles.has(keyOf(shot))) return (this.labeller.undo(), this.reveal(keyOf(shot)));
    const said = `${fileName(shot.source)}, ${span(seen(shot))}, is marked ${positive ? "right" : "wrong"} for ${this.concept}.`;
    ask(
      shot.stretch ? "Undo the label of a range?" : "Undo a label from another list?",
      "Undo",
      () => this.labeller.last === label && this.labeller.undo(),
      h("img.preview", { src: viewUrl(shot), alt: "" }),
      h("p", said),
    );
  }

  similarLink() {
    const { shot, concept } = this;
    return link("shots", { like: shot.shot_id, ...stretchOf(shot), concept });
  }

  videoLink() {
    const { shot, concept } = this;
    return link("video", { shot: shot.shot_id, t: stretchOf(shot)?.start_s, concept });
  }

  listen(signal) {
    const columns = () => getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    const play = () => this.viewer.open();
    const ifSeen = (action) => () => this.ifSeen(action);
    const actions = {
      arrowleft: () => this.back(),
      arrowright: () => this.moveTo(this.at + 1),
      arrowup: () => this.moveTo(this.at - columns()),
      arrowdown: () => this.moveTo(Math.min(this.at + columns(), this.shots.length - 1)),
      y: ifSeen(() => this.judge(true)),
      n: ifSeen(() => this.judge(false)),
      u: () => this.undo(),
      " ": () => (this.viewer.isOpen ? this.viewer.togglePause() : play()),
      enter: play,
      b: ifSeen(() =>
        this.viewer.isOpen ? this.viewer.togglePick() : bins.toggle(this.shot, this.pickedAs),
      ),
      w: () => this.viewer.toggleWhole(),
      m: ifSeen(() => (location.hash = this.similarLink())),
      x: ifSeen(() => togglePicked(this.shot)),
      v: ifSeen(() => (location.hash = this.videoLink())),
    };
    const steer = (way) => ifSeen(() => this.refine(way, this.shot));
    if (this.refine)
      Object.assign(actions, { "+": steer("more"), "=": steer("more"), "-": steer("less") });
    const ifOwn = ([name, action]) => [name, () => !this.isAside && this.shot && action()];
    onKeys(Object.fromEntries(Object.entries(actions).map(ifOwn)), signal, this.element);
    this.labeller?.addEventListener("change", () => this.repaint(), { signal });
    bins.bin.addEventListener("change", () => this.repaint(), { signal });
    watch(bins.readBin, { signal, everyMs: REREAD_BIN_MS })();
    addEventListener("picked", () => this.repaint(), { signal });
    signal.addEventListener("abort", () => (this.nearEnd.disconnect(), this.viewer.close()));
    // Labels also come from other tabs, and from imports.
    const reread = async () =>
      isShown(this.element) && this.labeller?.read(this.inSight(this.shots).slice(0, PAGE));
    watch(reread, { signal });
  }
}

function score({ score, present }) {
  if (present == null) return h("strong", decimal(score));
  const title = present ? "Judged present" : "Below the threshold";
  return h(present ? "strong.present" : "span.muted", { title }, decimal(score));
}

/** Keep the address on a concept's present name, which a rename elsewhere changes. */
export function followName(labeller, { page, query, signal }, onRename) {
  const adopt = () => {
    if (query.concept === labeller.name || signal.aborted) return;
    query.concept = labeller.name;
    history.replaceState(history.state, "", link(page, query));
    onRename();
  };
  labeller.addEventListener("change", adopt, { signal });
  adopt();
}

/** A grid for a page that belongs to no concept, with the controls that choose one. */
export async function freeGrid(load, visit, { refine } = {}) {
  const { page, query, signal } = visit;
  const labeller = query.concept ? (await labels.find(query.concept)).labeller : undefined;
  const names = h("datalist", { id: "concept-names" });
  api.get("concepts").then((all) =>
    fill(
      names,
      all.map(({ name }) => h("option", { value: name })),
    ),
  );
  const onchange = ({ target }) => {
    const concept = target.value.trim() || undefined;
    target.blur();
    if (concept === labeller?.name) return;
    grid.element.inert = true; // The click that ended the typing must not label the old concept.
    grid.place.tapped = pressed;
    replaceInPlace(link(page, { ...query, concept, at: grid.shot?.shot_id }));
  };
  const attributes = {
    list: names.id,
    value: labeller?.name,
    placeholder: "Any name",
    maxlength: 200,
    autocomplete: "off",
  };
  const input = h("input", { ...attributes, onchange });
  const onNoConcept = () => (
    input.focus(),
    toast("First name the concept that you are labelling.")
  );
  const grid = new Grid({ load, labeller, signal, onNoConcept, asked: query.text, refine });
  // The tap that ends the typing is made again on the page that the new name loads.
  let pressed;
  const note = ({ type, target }) => {
    const tool = type === "pointerdown" && target.closest(".tile button");
    const [key] = (tool && [...grid.tiles].find(([, tile]) => tile.contains(tool))) || [];
    pressed = key && { key, tool: [...tool.classList].at(-1) };
  };
  for (const type of ["pointerdown", "pointercancel", "keydown"])
    document.addEventListener(type, note, { signal });
  const { tapped } = grid.place;
  delete grid.place.tapped;
  const tapAgain = () => grid.tiles.get(tapped.key)?.querySelector(`.${tapped.tool}`).click();
  if (tapped) addEventListener("shown", tapAgain, { signal, once: true });
  const retrain = () => (labeller ? train(labeller.name) : (grid.viewer.close(), onNoConcept()));
  onKeys({ r: () => input.isConnected && retrain() }, signal);
  if (labeller) {
    followName(labeller, visit, () => (input.value = labeller.name));
    const check = () => labeller.concept().catch(labeller.isNew && api.ifMissing());
    watch(check, { signal });
  }
  const controls = h(
    "div.actions",
    h("label.inline.changes", "Label as", input),
    names,
    labeller && button("button.primary.changes", ["Retrain now", key("R")], retrain),
  );
  return [grid, controls];
}
