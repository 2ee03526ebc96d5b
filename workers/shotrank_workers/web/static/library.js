// The videos so far: searched, sorted and paged, all of which the address keeps.

import * as api from "./api.js";
import { form, h } from "./dom.js";
import { clock, day, fileName, link, plainly, viewUrl } from "./format.js";
import { redraw, watch } from "./watch.js";

const A_PAGE = 50;
const VALUES_SHOWN = 4;
const TYPING_MS = 300;
const RELIST_MS = 10_000;
const DEFAULT_ORDER = "newest";

/** For each name in the address: its label, what is sorted by, and whether in reverse. */
const ORDERS = new Map([
  ["newest", ["Added last", "ingested", true]],
  ["oldest", ["Added first", "ingested", false]],
  ["recorded-last", ["Recorded last", "recorded", true]],
  ["recorded-first", ["Recorded first", "recorded", false]],
  ["name", ["Name, A to Z", "name", false]],
  ["name-reversed", ["Name, Z to A", "name", true]],
  ["longest", ["Longest", "length", true]],
  ["shortest", ["Shortest", "length", false]],
]);

/** Gives its element, and a function that has it look again. */
export async function library({ query, signal }) {
  const wish = {
    search: query.search?.trim() || undefined,
    sort: ORDERS.has(query.sort) ? query.sort : undefined,
    offset: Math.max(parseInt(query.offset), 0) || undefined,
  };
  const results = h("div");
  let turn;
  let entries = new Map();
  // No keyframe is cached, so a row that was made again would fetch its own again.
  const rows = (videos) => {
    const kept = (video, key = JSON.stringify(video)) => [key, entries.get(key) ?? entry(video)];
    entries = new Map(videos.map((video) => kept(video)));
    return [...entries.values()];
  };
  const list = async () => {
    const [asked, own] = [{ ...wish }, (turn = Symbol())];
    const [, sort, reverse] = ORDERS.get(asked.sort ?? DEFAULT_ORDER);
    const found = await api
      .get("videos", { ...asked, sort, reverse, n: A_PAGE + 1 })
      .catch((error) => (error.mayPass ? Promise.reject(error) : api.causeOf(error)));
    if (turn !== own) return;
    redraw(results, (...data) => page(...data, rows), found, asked);
    element.hidden = !found.length && !asked.search && !asked.offset;
  };
  const relist = watch(list, { signal, everyMs: RELIST_MS });

  let typing;
  const ask = () => {
    clearTimeout(typing);
    if (signal.aborted) return;
    Object.assign(wish, {
      search: search.value.trim() || undefined,
      sort: order.value === DEFAULT_ORDER ? undefined : order.value,
      offset: undefined,
    });
    // Showing the page anew would take the field from under the fingers.
    history.replaceState(history.state, "", link("footage", wish));
    relist();
  };
  const search = h("input.grow", {
    type: "search",
    value: wish.search,
    placeholder: "Name, key or metadata",
    "aria-label": "Search the videos",
    maxlength: 500,
    autocomplete: "off",
    oninput: () => (clearTimeout(typing), (typing = setTimeout(ask, TYPING_MS))),
  });
  const option = ([value, [label]]) => h("option", { value, selected: value === wish.sort }, label);
  const order = h("select", { "aria-label": "Order", onchange: ask }, [...ORDERS].map(option));
  const element = h(
    "section.panel.videos",
    h("div.row", h("h2.grow", "Videos"), form("form.row", ask, search, order)),
    results,
  );
  await list();
  return [element, relist];
}

function page(found, wish, rows) {
  if (typeof found === "string") return h("p.nothing.fault", found);
  const { search, offset = 0 } = wish;
  const turn = (label, to) =>
    h("a.button", { href: link("footage", { ...wish, offset: to || undefined }) }, label);
  if (!found.length && offset)
    return h("p.nothing.muted", "The list is not this long. ", turn("To its start", 0));
  if (!found.length) return h("p.nothing.muted", `No name, key or metadata has “${search}”.`);
  const videos = found.slice(0, A_PAGE);
  const range = [offset + 1, offset + videos.length].map((n) => n.toLocaleString("en")).join("–");
  const pages = [
    offset > 0 && turn("Previous", Math.max(offset - A_PAGE, 0)),
    found.length > A_PAGE && turn("Next", offset + A_PAGE),
  ];
  return [
    h("ol.library", rows(videos)),
    pages.some(Boolean) &&
      h("nav.row", { "aria-label": "Pages" }, h("span.grow.muted", range), pages),
  ];
}

function entry(video) {
  const { video_id, source, uploaded_as, shot_id, status, error, keys, metadata } = video;
  const [path, href] = [uploaded_as ?? source, shot_id && link("video", { id: video_id })];
  const name = fileName(path);
  const length = video.duration_s > 0 ? clock(video.duration_s) : "Photo";
  const values = Object.entries(metadata);
  const pair = ([key, value]) => h("span", h("span.muted", `${key} `), value);
  const date = (label, iso) =>
    h("div", h("dt.muted", label), h("dd", iso ? h("time", { datetime: iso }, day(iso)) : "–"));
  return h(
    "li",
    h(
      "a.thumbnail",
      { href, tabindex: -1, "aria-hidden": "true" },
      shot_id && [
        h("img", { src: viewUrl({ shot_id }), alt: "", loading: "lazy", decoding: "async" }),
        h("span", length),
      ],
    ),
    h(
      "div.about",
      h(
        "p.title",
        h(href ? "a" : "span", { href, title: path }, name),
        keys.map((key) => h("code", { title: "Catalogue key" }, key)),
        status !== "done" && h(status === "failed" ? "span.state.failed" : "span.state", status),
      ),
      path !== name && h("p.line.muted", { title: path }, path.slice(0, -name.length - 1)),
      values.length > 0 && h("p.line.values", values.slice(0, VALUES_SHOWN).map(pair)),
      error && h("p.fault", plainly(error)),
    ),
    video_id && h("dl", date("Recorded", video.recorded_at), date("Added", video.ingested_at)),
    shot_id &&
      h(
        "a.button",
        { href: link("shots", { video: video_id }), "aria-label": `Shots of ${name}` },
        "Shots",
      ),
  );
}
