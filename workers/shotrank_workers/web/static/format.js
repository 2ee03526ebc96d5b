// How values are written, and the addresses of pages.

export const decimal = (value, places = 2) => (value == null ? "–" : value.toFixed(places));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const fileName = (source) => source.split(/[/\\]/).at(-1) || source;
export const moment = (iso) =>
  new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const size = (mb) => (mb < 1024 ? `${mb} MiB` : `${+(mb / 1024).toFixed(1)} GiB`);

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

/** A path with a query. An array repeats its name, and what is missing is left out. */
export function withQuery(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((it) => [name, it]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const link = (page, values) => withQuery(`#/${page}`, values);
export const viewUrl = (shot, view = "keyframe") => `api/shots/${shot.shot_id}/views/${view}`;
