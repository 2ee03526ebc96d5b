// The bin that picks go to, and every change to a bin's picks, each of which can be undone.

import * as api from "./api.js";
import { ask, button, field, fill, h, onKeys, toast } from "./dom.js";
import { count, link, middle, seen, span, tidy } from "./format.js";

const STORED = "bin";
const FIRST_NAME = "Selects";

/** Sends "change" when its name or its picks may have changed. */
export const bin = Object.assign(new EventTarget(), {
  name: localStorage.getItem(STORED) ?? FIRST_NAME,
  picks: [],
});

/** For each change, `{name, reverse}`: the bin that it was made in, and what takes it back. */
let changes = [];
/** A pick that is put back gets a new id, which earlier changes do not know. */
const successors = new Map();
const idNow = (id) => (successors.has(id) ? idNow(successors.get(id)) : id);
let queue = Promise.resolve();
let unsent = 0;
let byVideo = new Map();

addEventListener("beforeunload", (event) => unsent && event.preventDefault());
onKeys({ z: undo });

/** Requests go one by one, so that each sees what the one before did. */
function inTurn(request) {
  const answer = queue.then(request);
  queue = answer.catch(() => {});
  return answer;
}

function hold(picks) {
  bin.picks = picks;
  byVideo = Map.groupBy(picks, ({ video_id }) => video_id);
}

async function read() {
  const { name } = bin;
  const picks = await api.get("bin", { bin: name }).catch(api.ifMissing([]));
  if (name !== bin.name) return;
  hold(picks);
  bin.dispatchEvent(new Event("change"));
}

export const readBin = () => inTurn(read);

/** Make a bin the one that picks go to. */
export function choose(name = FIRST_NAME) {
  if (name !== bin.name) hold([]);
  bin.name = name;
  localStorage.setItem(STORED, name);
  return readBin();
}

/** Picks go to it, or to the bin that has the name already. */
export const makeBin = async (name) => choose((await api.post("bins", { bin: name })).name);

export async function renameBin(name, wished) {
  const new_name = tidy(wished);
  await inTurn(() => api.patch("bin", { bin: name, new_name }));
  for (const change of changes) if (change.name === name) change.name = new_name;
  if (name === bin.name) await choose(new_name);
}

export async function removeBin(name) {
  await inTurn(() => api.remove("bin", { bin: name }));
  changes = changes.filter((change) => change.name !== name);
  if (name === bin.name) await choose((await api.get("bins"))[0]?.name);
}

/** Run `action`, which gives what to say and, if it changed anything, what takes that back. */
function change(action) {
  const { name } = bin;
  unsent++;
  return inTurn(async () => {
    try {
      const [said, reverse] = await action(name);
      if (reverse) changes.push({ name, reverse });
      await read();
      if (said) toast(said, reverse && button("button.link", "Undo", undo));
    } catch (error) {
      toast(`${error.mayPass ? `${name} may be unchanged. ` : ""}${api.causeOf(error)}`);
      await read().catch(() => {});
    } finally {
      unsent--;
    }
  });
}

export function undo() {
  return change(async () => {
    const last = changes.at(-1);
    if (!last) return ["There is no change to a bin to undo."];
    // What can never be undone, as when another tab has deleted the pick, must not bar the rest.
    const said = await last.reverse(last.name).catch((error) => {
      if (!error.mayPass) changes.pop();
      throw error;
    });
    changes.pop();
    return [said];
  });
}

async function add(name, { shot_id, start_s, end_s, concept }) {
  await read();
  const made = await api.post("picks", { bin: name, shot_id, start_s, end_s, concept });
  if (bin.picks.some(({ pick_id }) => pick_id === made.pick_id))
    return [`That is pick ${made.place} of ${name} already.`];
  const reverse = async (name) => {
    await api.remove(`picks/${idNow(made.pick_id)}`);
    return `Took ${span(made)} out of ${name} again.`;
  };
  return [`Added to ${name} as pick ${made.place}.`, reverse];
}

async function take(name, { pick_id, place, shot_id, start_s, end_s, concept }) {
  await api.remove(`picks/${pick_id}`);
  const reverse = async (name) => {
    const times = end_s > start_s && { start_s, end_s };
    const made = await api.post("picks", { bin: name, shot_id, ...times, concept, place });
    if (made.pick_id !== pick_id) successors.set(pick_id, made.pick_id);
    return `Put pick ${made.place} back in ${name}.`;
  };
  // Without its video there is no shot to pick it from again.
  return [`Took pick ${place} out of ${name}.`, shot_id && reverse];
}

/** Add a shot to the bin or, given times, that stretch of its video. */
export const pick = (what) => change((name) => add(name, what));

/** The pick that holds the middle of what a shot shows, or whose own middle lies in that. */
export function pickOf(shot) {
  const holds = (outer, inner) => outer.start_s <= middle(inner) && middle(inner) <= outer.end_s;
  const shown = seen(shot);
  return byVideo.get(shot.video_id)?.find((it) => holds(it, shown) || holds(shown, it));
}

/** Pick what a shot shows, or take it out if it is in the bin. */
export function toggle(shot, concept) {
  const { start_s, end_s } = seen(shot);
  const what = { shot_id: shot.shot_id, concept, ...(end_s > start_s && { start_s, end_s }) };
  return change((name) => (pickOf(shot) ? take(name, pickOf(shot)) : add(name, what)));
}

/** Change a pick as it is when its turn comes, if it is still there. */
const changePick = ({ pick_id }, action) =>
  change((name) => {
    const now = bin.picks.find((it) => it.pick_id === idNow(pick_id));
    return now ? action(name, now) : [];
  });

export const drop = (pick) => changePick(pick, take);

/** Set the fields that `wish` gives for the pick. Undoing sets `fields` as they were. */
const alter = (pick, fields, wish, undone) =>
  changePick(pick, async (name, before) => {
    const old = Object.fromEntries(fields.map((it) => [it, before[it]]));
    const wished = { ...old, ...wish(before) };
    if (fields.every((it) => wished[it] === old[it])) return [];
    const send = (body) => api.patch(`picks/${idNow(before.pick_id)}`, body);
    await send(wished);
    return [null, async (name) => (await send(old), undone(before, name))];
  });

export const trim = (pick, wish) =>
  alter(pick, ["start_s", "end_s"], wish, (it, name) => {
    return `Pick ${it.place} of ${name} is ${span(it, 2)} again.`;
  });

/** `to` gives the new place from the present one. */
export const move = (pick, to) =>
  alter(
    pick,
    ["place"],
    ({ place }) => ({ place: Math.min(Math.max(to(place), 1), bin.picks.length) }),
    (it, name) => `The pick is number ${it.place} of ${name} again.`,
  );

export async function askWhichBin() {
  const others = await api.get("bins");
  const name = h("input", { name: "name", required: true, maxlength: 200, autocomplete: "off" });
  const choice = (each) =>
    button("button", [h("span.name", each.name), h("span.muted", each.picks)], () => {
      name.value = each.name;
      name.form.requestSubmit();
    });
  const use = ({ name }) => makeBin(name);
  ask(
    "Where do picks go?",
    "Make it",
    use,
    others.length > 0 && h("div.choices", others.map(choice)),
    field("A new bin", name),
  );
}

/** Says where picks go, for as long as `signal` lasts. */
export function binBadge(signal) {
  const name = h("a.name");
  const picks = h("span.muted");
  const draw = () => {
    name.href = link("bin", { bin: bin.name });
    if (name.textContent !== bin.name) fill(name, bin.name);
    fill(picks, count(bin.picks.length, "pick"));
  };
  bin.addEventListener("change", draw, { signal });
  draw();
  const other = button("button.link", "Change", askWhichBin, { "aria-label": "Change the bin" });
  return h("div.badge", h("span.muted", "Bin"), name, picks, other);
}
