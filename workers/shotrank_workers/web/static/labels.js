// A concept's labels as this tab knows them: what the server said, and what is on its way there.

import * as api from "./api.js";
import { h, toast } from "./dom.js";
import { fileName, keyOf, seen, span, stretchOf } from "./format.js";
import { announce } from "./notices.js";

const READ_TIMEOUT_MS = 20_000;

const labellers = new Map();
const failures = h("div");
let queue = Promise.resolve();

/** Reads and writes go one by one, so that undo keeps its order and no read undoes a newer label. */
function inTurn(request) {
  const answer = queue.then(request);
  queue = answer.catch(() => {});
  return answer;
}

/** Resolves once the server has answered everything given so far. */
export const sent = () => queue;

addEventListener("beforeunload", (event) => {
  if ([...labellers.values()].some(({ unsaved }) => unsaved.length)) event.preventDefault();
});

/** The labeller of the concept that has, or once had, a name, and that concept if there is one. */
export async function find(name) {
  await sent();
  const concept = await api.get("concept", { concept: name }).catch(api.ifMissing(null));
  const labeller = labellers.get(concept?.name) ?? labellers.get(name) ?? new Labeller();
  labeller.isNew = !concept;
  labeller.adopt(concept?.name ?? name);
  return { labeller, concept };
}

/** Sends "change" when a verdict or the name may have changed, and "saved" after each write. */
class Labeller extends EventTarget {
  verdicts = new Map();
  unsaved = [];
  history = [];

  /** Read the concept again, following a rename. */
  async concept() {
    const concept = await api.get("concept", { concept: this.name });
    this.isNew = false;
    this.adopt(concept.name);
    return concept;
  }

  adopt(name) {
    if (name === this.name) return;
    labellers.delete(this.name);
    labellers.set((this.name = name), this);
    this.dispatchEvent(new Event("change"));
  }

  /**
   * `{positive, saving}`, where `positive` is missing for a shot with no label. A stretch with none
   * has its shot's verdict as `elsewhere`.
   */
  verdict(shot) {
    const key = keyOf(shot);
    const change = this.unsaved.findLast((each) => keyOf(each.shot) === key);
    if (change) return { positive: change.positive, saving: true };
    const positive = this.verdicts.get(key);
    const elsewhere = positive == null ? this.verdicts.get(shot.shot_id) : undefined;
    return { positive, elsewhere, saving: false };
  }

  async read(shots) {
    if (!shots.length) return;
    await inTurn(() => this.#read(shots));
    this.dispatchEvent(new Event("change"));
  }

  /** Label what the user saw: the shot's stretch if it has one, unless they saw it `whole`. */
  add(shot, positive, { whole } = {}) {
    const label = { shot, positive, before: this.verdict(shot).positive, stands: true };
    this.history.push(label);
    const save = async () => {
      // Only a name that the page shows as new makes a concept.
      const body = { concept: this.name, shot_id: shot.shot_id, positive, create: this.isNew };
      label.id = (await api.post("labels", { ...body, ...(!whole && stretchOf(shot)) })).label_id;
      this.isNew = false;
      this.verdicts.set(keyOf(shot), positive);
      if (stretchOf(shot)) await this.#read([shot]).catch(() => {});
    };
    this.#write({ shot, positive }, save, () => ((label.stands = false), "was not saved"));
  }

  /** The label that `undo` would take back. */
  get last() {
    return this.history.findLast(({ stands }) => stands);
  }

  undo() {
    const label = this.last;
    const { shot, before } = label;
    label.stands = false;
    const save = async () => {
      if (!label.id) return;
      await api.remove(`labels/${label.id}`).catch(api.ifMissing());
      await this.#read([shot]).catch(() => this.verdicts.set(keyOf(shot), before));
    };
    this.#write({ shot, positive: before }, save, () => ((label.stands = true), "was not undone"));
  }

  async #read(shots) {
    const ids = shots.map(keyOf);
    const said = await api
      .get("labels", { concept: this.name, shot: ids }, AbortSignal.timeout(READ_TIMEOUT_MS))
      .catch(api.ifMissing({}));
    for (const id of [...ids, ...shots.map(({ shot_id }) => shot_id)])
      this.verdicts.set(id, said[id]);
  }

  /** Show a change as unsaved until `save` ends. `onFailure` gives the words for a failure. */
  #write(change, save, onFailure) {
    this.unsaved.push(change);
    this.dispatchEvent(new Event("change"));
    inTurn(async () => {
      try {
        await save();
      } catch (error) {
        const { shot } = change;
        const label = `The ${this.name} label on ${fileName(shot.source)}, ${span(seen(shot))},`;
        report(`${label} ${onFailure()}. ${error.message}`);
        // It may have been only the answer that was lost.
        await this.#read([shot]).catch(() => {});
      }
      this.unsaved.shift();
      for (const type of ["change", "saved"]) this.dispatchEvent(new Event(type));
    });
  }
}

function report(message) {
  const earlier = failures.isConnected ? [...failures.querySelectorAll("p")] : [];
  announce("failed", [h("p", message), earlier], failures);
  if (document.querySelector("dialog[open]")) toast(message); // The notice is behind it.
}
