// A list's filters as its address holds them, and as the API takes them.

import * as api from "./api.js";

/** `more` and `less` are the API's `like` and `unlike`. In an address, `like` is the example. */
const LISTS = ["video", "meta", "with", "without", "avoid", "more", "less"];
const VALUES = ["since", "until", "longer", "shorter"];
const SWITCHES = ["one_per_video", "fold", "skip_wrong"];
const FILTERS = [...LISTS, ...VALUES, ...SWITCHES];
const IN_API = { more: "like", less: "unlike" };

/** An address's values by name. Those that may repeat are arrays, and empty ones are left out. */
export function readQuery(params) {
  const query = Object.fromEntries(params);
  for (const name of FILTERS) {
    const values = [...new Set(params.getAll(name))].filter(Boolean);
    const isOff = SWITCHES.includes(name) && /^(0|false|no|off)$/i.test(values.at(-1));
    if (!values.length || isOff) delete query[name];
    else query[name] = LISTS.includes(name) ? values : values.at(-1);
  }
  return query;
}

/** Each filter in force, as `[name, value]`. */
export const filtersOf = (query) =>
  FILTERS.flatMap((name) => [query[name] ?? []].flat().map((value) => [name, value]));

/** The filters that would suit any other list. */
export const filtersAlone = (query) =>
  Object.fromEntries(FILTERS.filter((it) => !(it in IN_API)).map((it) => [it, query[it]]));

/** For the API. */
export const asParams = (query) =>
  new URLSearchParams(filtersOf(query).map(([name, value]) => [IN_API[name] ?? name, value]));

/** The query with these values instead. Its list is another, so the cursor's shot is left out. */
export const altered = (query, values) => ({ ...query, ...values, at: undefined });

export const without = (query, name, value) =>
  altered(query, { [name]: LISTS.includes(name) ? query[name]?.filter((it) => it !== value) : [] });

export const unfiltered = (query) =>
  altered(query, Object.fromEntries(FILTERS.map((name) => [name, undefined])));

/** A page of the filtered list at `path`, after the shot `last`. */
export function pageOf(path, terms, query, n, last) {
  const params = asParams(query);
  const filters = Object.fromEntries([...params.keys()].map((it) => [it, params.getAll(it)]));
  return api.get(path, { ...terms, ...filters, n, after: last?.cursor });
}
