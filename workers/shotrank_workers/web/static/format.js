// How values are written, and the addresses of pages.

export const decimal = (value, places = 2) => (value == null ? "–" : value.toFixed(places));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const fileName = (source) => source.split(/[/\\]/).at(-1) || source;
export const moment = (iso) =>
  new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const day = (iso) => new Date(iso).toLocaleDateString([], { dateStyle: "medium" });
export const size = (mb) => (mb < 1024 ? `${mb} MiB` : `${+(mb / 1024).toFixed(1)} GiB`);

/** A name as the server keeps it. */
export const tidy = (name) => name.normalize().trim().replace(/\s+/g, " ");
export const isSameName = (one, other) => tidy(one).toLowerCase() === tidy(other).toLowerCase();

const REWORDINGS = [
  [/ See `shotrank [^`]*`\./g, ""],
  [/Run `shotrank labels import` first/g, "Label some shots first"],
  [/Run `shotrank train`(?: first)?/g, "Train a concept"],
  // What is left takes a terminal on the server, which is seldom the reader's.
  [/In shotrank's folder, run: (.*)/g, "Whoever runs the server can add it: $1"],
  [/Run `(shotrank [^`]*)`/g, "Whoever runs the server can use “$1”"],
  [/(?:run|follow it with) `(shotrank [^`]*)`/g, "ask whoever runs the server for “$1”"],
  [/\[Errno -?\d+\] /g, ""],
];

/** A message of the library's, whose remedies are written for the command line. */
export const plainly = (message) =>
  REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), message);

export const KINDS = { speech: "Speech", subtitle: "Subtitles", screen: "On screen" };

export function clock(seconds, places = 0) {
  const rounded = +seconds.toFixed(places);
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(places).padStart(places ? places + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function span({ start_s, end_s }, places = 0) {
  return end_s > start_s ? `${clock(start_s, places)}–${clock(end_s, places)}` : "Photo";
}

const FEWEST_TO_TRUST = 10;

/** The counts behind an evaluation's AP, which is never shown without them. */
export function evidence({ ap, positives, shots }) {
  const counts = `${positives.toLocaleString("en")} right of ${count(shots, "hold-out shot")}`;
  return ap != null && positives < FEWEST_TO_TRUST ? `${counts}, too few to trust` : counts;
}

export function measured(result) {
  if (result.ap != null) return `AP ${decimal(result.ap)} on ${evidence(result)}`;
  return `No AP yet: ${result.shots ? evidence(result) : "no hold-out labels"}`;
}

/** An evaluation's precision and recall, with their counts. Nothing if there are none. */
export function decided({ precision, recall, hits, present, positives }) {
  if (precision == null && recall == null) return null;
  const of = (value, total) =>
    `${decimal(value)} (${hits.toLocaleString("en")} of ${total.toLocaleString("en")})`;
  return `Precision ${of(precision, present)}, recall ${of(recall, positives)}`;
}

/** A path with a query. An array repeats its name, and what is missing is left out. */
export function withQuery(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((it) => [name, it]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const link = (page, values) => withQuery(`#/${page}`, values);

/** The part of its video that a shot in a list stands for: a moment, or a long shot's peak. */
export function stretchOf({ stretch, start_s, end_s, peak_start_s, peak_end_s }) {
  const isPart = peak_start_s > start_s || peak_end_s < end_s;
  return stretch ?? (isPart ? { start_s: peak_start_s, end_s: peak_end_s } : undefined);
}

export const seen = (shot) => stretchOf(shot) ?? shot;
export const wholly = ({ stretch, peak_start_s, peak_end_s, ...shot }) => shot;
export const middle = (stretch) => stretch && (stretch.start_s + stretch.end_s) / 2;

/** A name for a shot or its stretch, as `labels` takes it. Rounding must not reach a neighbour. */
export function keyOf(shot) {
  const { start_s, end_s } = stretchOf(shot) ?? {};
  if (end_s == null) return shot.shot_id;
  return `${shot.shot_id}@${Math.ceil(start_s * 1000) / 1000}-${Math.floor(end_s * 1000) / 1000}`;
}

export const viewUrl = (shot, view = "keyframe") =>
  withQuery(`api/shots/${shot.shot_id}/views/${view}`, { at_s: middle(stretchOf(shot)) });

/** A pick may run on beyond the shot in which it starts, so its keyframe is of its start. */
export const pickUrl = ({ shot_id, start_s }) =>
  withQuery(`api/shots/${shot_id}/views/keyframe`, { at_s: start_s });
