// Shots outside any ranking: the whole collection, a search, or those like one shot.

import * as api from "./api.js";
import { button, empty, fill, h } from "./dom.js";
import { newConcept } from "./examples.js";
import { count, fileName, link, middle, seen, span, viewUrl } from "./format.js";
import { freeGrid, pagesOf } from "./grid.js";
import { offering, refresh } from "./notices.js";
import { follow } from "./tasks.js";

const MATCHES = 288;
const SHORTEST_S = 3;
const ORDERS = { mixed: "Shuffled", recent: "Newest" };
const PLACES = { "": "Everywhere", picture: "Picture", speech: "Speech", screen: "On screen" };

export async function shotsPage(visit) {
  const { text, like } = visit.query;
  // A first search starts a job, which a link on another site must not be able to do.
  if ((text || like) && visit.linkedTo) {
    const go = button("button.primary", "Search", refresh, { autofocus: true });
    return empty(text ? `“${text}”` : "More like this", go);
  }
  const { title, load, below, refusal, jobId } = await (
    text ? searched : like ? similar : everything
  )(visit.query);
  if (refusal) return refusal;
  const [grid, controls] = await freeGrid(load, visit);
  await grid.more();
  if (!grid.shot && jobId) return [h("header.page", title), oneMoment(jobId, visit.signal)];
  if (!grid.shot && text && (await api.get("status")).shots) {
    const hint = h(
      "p",
      "Subtitles are read at ingest, and speech and screen text by transcribing.",
    );
    return [h("header.page", title), below, empty("No words match", hint)];
  }
  if (!grid.shot) {
    const add = h("a.button.primary", { href: link("footage") }, "Add footage");
    return [
      h("header.page", title),
      empty("No shots yet", h("p", "Shots appear here as videos are ingested."), add),
    ];
  }
  if (visit.query.at) await grid.reveal(visit.query.at);
  if (jobId) {
    const offer = offering(visit.signal);
    prepare(jobId).then(
      (cause) => cause || offer("More shots are searchable now.", "Search again"),
    );
  }
  const partial = jobId && h("p.muted", "This search leaves out shots that were not ready for it.");
  return [h("header.page", title, controls), below, partial, grid.element];
}

const prepare = (jobId) => follow("Preparing to search", jobId);

function oneMoment(jobId, signal) {
  const why = h("p", "The first search describes every shot. Later ones answer at once.");
  const place = h("div", empty("One moment", why));
  prepare(jobId).then((cause) => {
    if (signal.aborted) return;
    if (!cause) return refresh();
    const again = button("button", "Try again", refresh);
    fill(place, empty("The search could not be prepared", h("p", cause), again));
  });
  return place;
}

function tabs(name, labels, current, linkTo) {
  const tab = ([each, label]) =>
    h("a", { href: linkTo(each), "aria-current": each === current && "page" }, label);
  return h("nav.tabs", { "aria-label": name }, Object.entries(labels).map(tab));
}

function everything({ order = "mixed", concept }) {
  return {
    title: h(
      "div.grow",
      h("h1", "Shots"),
      h("p.muted", "Pick a few examples to start a concept, or name one and label."),
    ),
    below: tabs("Order", ORDERS, order, (each) => link("shots", { order: each, concept })),
    load: (n, offset) => api.get("shots", { order, n, offset }),
  };
}

async function searched({ text, in: place, concept }) {
  const heading = h("h1", /^["“].*["”]$/.test(text) ? text : `“${text}”`);
  const to = (each) => link("shots", { text, in: each || undefined, concept });
  const places = tabs("Where to search", PLACES, place ?? "", to);
  try {
    const keep = button("button.link", "Make this search a concept", () => newConcept(text));
    const { below, ...results } = await found("search", { text, in: place });
    return { title: h("div.grow", heading, h("p", keep)), below: [places, below], ...results };
  } catch (error) {
    if (error.status !== 400) throw error;
    const instead = h(
      "p",
      "Searching by example needs nothing more: open any shot and choose “More like this”.",
    );
    const browse = h("a.button", { href: link("shots") }, "Browse shots");
    return {
      refusal: [
        h("header.page", heading),
        places,
        empty("Cannot search by this description", h("p", error.message), instead, browse),
      ],
    };
  }
}

async function similar({ like, start_s, end_s }) {
  const stretch = end_s && { start_s: +start_s, end_s: +end_s };
  const path = `shots/${encodeURIComponent(like)}`;
  const [detail, results] = await Promise.all([
    api.get(path),
    found(`${path}/similar`, { at_s: middle(stretch) }),
  ]);
  const shot = { ...detail.shot, stretch };
  const words = h(
    "div.grow",
    h("h1", "More like this"),
    h("p.muted", `${fileName(shot.source)}, ${span(seen(shot))}`),
  );
  return {
    title: h("div.row.grow", h("img.subject", { src: viewUrl(shot), alt: "" }), words),
    ...results,
  };
}

/** Shots are made searchable when first searched, by the job `jobId`. */
async function found(path, query) {
  const { job_id, matches } = await api.get(path, { ...query, n: MATCHES });
  return { load: pagesOf(matches.map(audible)), jobId: job_id, below: tally(matches) };
}

/** A word or two are over too soon to be followed, so the shot plays on for a while. */
function audible(match) {
  const { text, end_s, peak_start_s, peak_end_s } = match;
  const later = Math.min(peak_start_s + SHORTEST_S, end_s);
  return text ? { ...match, peak_end_s: Math.max(peak_end_s, later) } : match;
}

/** A search by example has no threshold, and so nothing to say. */
function tally(matches) {
  if (matches[0]?.present == null) return null;
  const n = matches.filter(({ present }) => present).length;
  if (!n) return h("p.panel", h("strong", "Nothing matches. "), "These shots only come nearest.");
  if (n === MATCHES) return h("p.muted", `The best ${n} matches.`);
  const rest = n < matches.length && " The rest only come near.";
  return h("p.muted", `Found in ${count(n, "shot")}.`, rest);
}
