// The words that a search has matched, under its shot.

import { h } from "./dom.js";
import { KINDS } from "./format.js";

const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
/** How many pieces of a long text come before the first that was asked for. */
const LEAD = 8;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Marks are only a guide for the eye: the server has decided what matches. */
export function matched({ text, text_kind }, asked = "") {
  const wanted = [...WORDS.segment(plain(asked))].filter((it) => it.isWordLike);
  const fits = (word) =>
    wanted.some(({ segment }) => (segment.length > 2 ? word.includes(segment) : word === segment));
  const pieces = [...WORDS.segment(text)].map(({ segment }) =>
    fits(plain(segment)) ? h("mark", segment) : segment,
  );
  const isMark = (it) => it instanceof Node;
  const nearby = pieces.map(
    (it, at) => isMark(it) && pieces.slice(at, at + LEAD).filter(isMark).length,
  );
  const first = nearby.indexOf(Math.max(...nearby));
  const from = first > 2 * LEAD ? first - LEAD : 0;
  const kind = h("span.muted", `${KINDS[text_kind]}: `);
  return h("p.matched", { title: text }, kind, h("bdi", from > 0 && "…", pieces.slice(from)));
}
