// The grid's current shot, large: its clip, its tomographs, and how its score came about.

import * as api from "./api.js";
import { fill, h, isTyping, key, meter, openDialog } from "./dom.js";
import { decimal, fileName, link, span, viewUrl, withQuery } from "./format.js";

const TOMOGRAPHS = { ch: "Middle row through time", cv: "Middle column through time" };
const CONCEPTS_SHOWN = 6;
const SETTLE_MS = 120;

let muted = true;

export class Viewer {
  constructor(grid) {
    this.grid = grid;
  }

  get isOpen() {
    return Boolean(this.dialog?.open);
  }

  open() {
    if (this.isOpen) return;
    this.shot = null;
    this.content = h("div.viewer-content", { tabindex: -1, autofocus: true });
    this.dialog = openDialog(h("dialog.viewer", { "aria-label": "Shot" }, this.content));
    // This event comes late, when the focus may have gone to a field on purpose.
    this.dialog.addEventListener("close", () => isTyping() || this.isOpen || this.grid.focus());
    this.update();
  }

  close() {
    this.dialog?.close();
  }

  /** Follow the grid's cursor and verdicts. */
  update() {
    if (!this.isOpen) return;
    const { grid, content } = this;
    if (this.shot !== grid.shot) this.show((this.shot = grid.shot));
    const { positive, saving } = grid.verdict(this.shot);
    content.classList.toggle("saving", Boolean(saving));
    content.querySelector(".yes").ariaPressed = positive === true;
    content.querySelector(".no").ariaPressed = positive === false;
    const ended = grid.atEnd && grid.exhausted ? ". No unlabelled shot follows." : "";
    content.querySelector(".purpose").textContent = grid.purpose + ended;
  }

  async show(shot) {
    const { grid } = this;
    const [screen, tomographs, facts] = [
      h("div.screen", h("img", { src: viewUrl(shot), alt: "" })),
      h("div.tomographs"),
      h("div.facts"),
    ];
    const press = (selector, onclick, ...label) => h(selector, { type: "button", onclick }, label);
    const title = h(
      "div.grow",
      h("h2", { title: shot.source }, fileName(shot.source)),
      h("p.muted", span(shot, 2)),
    );
    const actions = h(
      "div.actions",
      press("button.yes", () => grid.judge(true), "Right", key("Y")),
      press("button.no", () => grid.judge(false), "Wrong", key("N")),
      h("a.button", { href: grid.similarLink() }, "More like this", key("M")),
      h("a.button", { href: grid.videoLink() }, "Video", key("V")),
      h("span.grow"),
      press("button.quiet", () => grid.back(), "Previous", key("←")),
      press("button.quiet", () => grid.moveTo(grid.at + 1), "Next", key("→")),
    );
    const header = h(
      "header",
      title,
      press("button.quiet", () => this.close(), "Close", key("Esc")),
    );
    fill(
      this.content,
      header,
      h("div.stage", screen, h("strong.purpose"), actions, tomographs),
      facts,
    ).focus();

    // Shots that the cursor only passes over are not worth encoding.
    const [detail] = await Promise.all([api.get(`shots/${shot.shot_id}`), api.pause(SETTLE_MS)]);
    if (this.shot !== shot || !this.isOpen) return;
    if (detail.parts) fill(screen, player(shot, detail.parts));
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
      return void fill(facts, h("p.muted", "Scores show here once a concept has been trained."));
    const shares = await api.get(`shots/${shot.shot_id}/detectors`, { concept: explained.concept });
    fill(facts, detectors(explained, shares), concepts(detail.scores));
  }
}

function player(shot, parts) {
  const path = `shots/${shot.shot_id}/clip`;
  let part = 0;
  const video = h("video", {
    controls: true,
    autoplay: true,
    playsinline: true,
    loop: parts === 1,
    poster: viewUrl(shot),
  });
  const choose = h(
    "select",
    { "aria-label": "Part of the shot", onchange: () => play(choose.selectedIndex) },
    Array.from({ length: parts }, (_, at) => h("option", `Part ${at + 1} of ${parts}`)),
  );
  const play = (at) =>
    (video.src = withQuery(`api/${path}`, { part: (part = choose.selectedIndex = at) }));
  video.muted = muted;
  video.onvolumechange = () => (muted = video.muted);
  video.onended = () => play((part + 1) % parts);
  video.onerror = async () => {
    const cause = (await api.refusalOf(path, { part })) ?? "This browser cannot play H.264.";
    const fault = h("p.fault", { role: "alert" }, cause);
    video.replaceWith(h("img", { src: viewUrl(shot), alt: "The keyframe" }), fault);
  };
  play(0);
  return [video, parts > 1 && choose];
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
