// Shots outside any ranking: the whole collection, a search, or those like one shot.

import * as api from "./api.js";
import { button, empty, fill, h } from "./dom.js";
import { newConcept } from "./examples.js";
import { openExport } from "./exporting.js";
import { filterBar, filteredOut, ifFilters, isFiltered } from "./filters.js";
import { count, fileName, link, middle, seen, span, viewUrl } from "./format.js";
import { freeGrid } from "./grid.js";
import { offering, refresh } from "./notices.js";
import { altered, asParams, pageOf, without } from "./query.js";
import { follow } from "./tasks.js";

const SHORTEST_S = 3;
const ORDERS = { mixed: "Shuffled", recent: "Newest" };
const PLACES = { "": "Everywhere", picture: "Picture", speech: "Speech", screen: "On screen" };

export async function shotsPage(visit) {
  const { query, signal } = visit;
  const { text, like } = query;
  // A first search starts a job, which a link on another site must not be able to do.
  if ((text || like) && visit.linkedTo) {
    const go = button("button.primary", "Search", refresh, { autofocus: true });
    return empty(text ? `“${text}”` : "More like this", go);
  }
  const list = await (text ? searched : like ? similar : everything)(query);
  const refine = (text || like) && ((way, shot) => steer(query, way, shot));
  let jobId;
  const load = async (n, offset, last) => {
    const page = await pageOf(list.path, list.terms, query, n, last);
    jobId ??= page.job_id; // Shots are made searchable when they are first searched.
    return page.matches?.map(audible) ?? page;
  };
  const [grid, controls] = await freeGrid(load, visit, { refine });
  const exportIt = () => openExport({ ...list.exported, filters: asParams(query) });
  const page = (...content) => [
    h("header.page", list.title, grid.shot && controls),
    list.tabs,
    filterBar(visit, grid.shot && exportIt),
    content,
  ];

  let refusal;
  try {
    refusal = await grid.more().catch(ifFilters(query));
  } catch (error) {
    if (!text || error.status !== 400) throw error;
    return page(unsearchable(error.message));
  }
  if (!grid.shot) {
    if (jobId) return page(oneMoment(jobId, signal));
    return page(isFiltered(query) ? filteredOut(visit, refusal) : await noShots(text));
  }
  if (query.at && !grid.place.cursor) await grid.reveal(query.at);
  if (jobId) {
    const offer = offering(signal);
    prepare(jobId).then(
      (cause) => cause || offer("More shots are searchable now.", "Search again"),
    );
  }
  const partial = jobId && h("p.muted", "This search leaves out shots that were not ready for it.");
  return page(text && tally(grid), partial, grid.element);
}

/** A second press takes the shot out again. */
function steer(query, way, { shot_id }) {
  const rest = without(without(query, "more", shot_id), "less", shot_id);
  const again = query[way]?.includes(shot_id);
  location.hash = link("shots", again ? rest : { ...rest, [way]: [...(rest[way] ?? []), shot_id] });
}

async function noShots(text) {
  if (text && (await api.get("status")).shots) {
    const hint = "Subtitles are read at ingest, and speech and screen text by transcribing.";
    return empty("No words match", h("p", hint));
  }
  const add = h("a.button.primary.changes", { href: link("footage") }, "Add footage");
  return empty("No shots yet", h("p", "Shots appear here as videos are ingested."), add);
}

function unsearchable(cause) {
  const instead =
    "Searching by example needs nothing more: open any shot and choose “More like this”.";
  const browse = h("a.button", { href: link("shots") }, "Browse shots");
  return empty("Cannot search by this description", h("p", cause), h("p", instead), browse);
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

/** A tab for each value of `name` in the address. */
function tabs(title, labels, query, name, current) {
  const tab = ([each, label]) => {
    const href = link("shots", altered(query, { [name]: each || undefined }));
    return h("a", { href, "aria-current": each === current && "page" }, label);
  };
  return h("nav.tabs", { "aria-label": title }, Object.entries(labels).map(tab));
}

function everything(query) {
  const { order = "mixed" } = query;
  const hint = h("p.muted.changes", "Pick a few examples to start a concept, or name one and label.");
  return {
    title: h("div.grow", h("h1", "Shots"), hint),
    tabs: tabs("Order", ORDERS, query, "order", order),
    path: "shots",
    terms: { order },
    exported: { order },
  };
}

function searched(query) {
  const { text, in: place } = query;
  const heading = h("h1", /^["“].*["”]$/.test(text) ? text : `“${text}”`);
  const keep = button("button.link", "Make this search a concept", () => newConcept(text));
  return {
    title: h("div.grow", heading, h("p.changes", keep)),
    tabs: tabs("Where to search", PLACES, query, "in", place ?? ""),
    path: "search",
    terms: { text, in: place },
    exported: { text, in: place },
  };
}

async function similar({ like, start_s, end_s }) {
  const stretch = end_s && { start_s: +start_s, end_s: +end_s };
  const path = `shots/${encodeURIComponent(like)}`;
  const shot = { ...(await api.get(path)).shot, stretch };
  const words = h(
    "div.grow",
    h("h1", "More like this"),
    h("p.muted", `${fileName(shot.source)}, ${span(seen(shot))}`),
  );
  return {
    title: h("div.row.grow", h("img.subject", { src: viewUrl(shot), alt: "" }), words),
    path: `${path}/similar`,
    terms: { at_s: middle(stretch) },
    exported: { example: like, at_s: middle(stretch) },
  };
}

/** A word or two are over too soon to be followed, so the shot plays on for a while. */
function audible(match) {
  const { text, end_s, peak_start_s, peak_end_s } = match;
  const later = Math.min(peak_start_s + SHORTEST_S, end_s);
  return text ? { ...match, peak_end_s: Math.max(peak_end_s, later) } : match;
}

function tally({ shots, exhausted }) {
  if (shots[0].present == null) return null;
  const n = shots.filter(({ present }) => present).length;
  if (!n) return h("p.panel", h("strong", "Nothing matches. "), "These shots only come nearest.");
  if (n === shots.length && !exhausted) return h("p.muted", `Found in ${n} shots or more.`);
  const rest = n < shots.length && " The rest only come near.";
  return h("p.muted", `Found in ${count(n, "shot")}.`, rest);
}
