// Where a concept says yes, moved while looking at the shots on either side.

import * as api from "./api.js";
import { button, empty, fill, form, h } from "./dom.js";
import { count, decimal } from "./format.js";
import { Grid, pagesOf } from "./grid.js";
import { changed, redraw, watch } from "./watch.js";

/** About two rows, so that both sides are in sight together. */
const eachSide = () => (innerWidth < 700 ? 4 : 14);

/** Trying a threshold changes nothing. Setting one changes moments and alerts at once. */
export async function thresholdTab(labeller, signal) {
  let concept = await labeller.concept();
  if (!concept.model_version)
    return empty("No model yet", h("p", "A concept has a threshold once it has been trained."));
  const [state, sides] = [h("h2.grow"), h("div.sides")];
  const share = { type: "number", min: 0, max: 1, step: "any", required: true };
  const slider = h("input.grow", {
    ...share,
    type: "range",
    step: 0.001,
    "aria-label": "Try a threshold",
  });
  const number = h("input", { ...share, "aria-label": "Threshold" });
  const precision = h("input", { ...share, placeholder: "0.9" });

  let latest, shown;
  const tryOut = async (score) => {
    const own = (latest = new AbortController());
    const query = { concept: labeller.name, score, n: eachSide() };
    const { reaching, matches } = await api.get("borderline", query);
    if (signal.aborted) return;
    const load = pagesOf(matches.map(({ rank, ...shot }) => shot));
    const grid = new Grid({ load, labeller, signal: AbortSignal.any([signal, own.signal]) });
    await grid.more();
    if (own !== latest) return own.abort();
    shown?.abort();
    shown = own;
    const words = `${count(reaching, "shot")} at ${decimal(score, 3)} or above`;
    const divide = h("li.divide", words, score !== concept.threshold && ". Not set yet.");
    const firstBelow = grid.list.children[matches.findIndex(({ present }) => !present)];
    grid.list.insertBefore(divide, firstBelow ?? null);
    fill(sides, grid.element);
  };
  slider.oninput = () => (number.value = slider.value);
  slider.onchange = () => tryOut(+slider.value);
  slider.onpointerup = () => slider.blur(); // The keys go back to the shots.
  number.onchange = () => number.validity.valid && tryOut(+(slider.value = number.value));

  const describe = () => {
    redraw(state, inForce, concept);
    reset.hidden = (concept.asked_precision ?? concept.asked_threshold) == null;
  };
  const show = () => {
    describe();
    slider.value = number.value = +concept.threshold.toFixed(3);
    precision.value = concept.asked_precision ?? "";
    return tryOut(concept.threshold);
  };
  const set = async (wish) => {
    concept = await api.post("concepts/set", { concept: labeller.name, ...wish });
    document.activeElement.blur();
    changed();
    await show();
  };
  const reset = button("button.quiet.changes", "Back to the default", () => set({}));
  await show();
  watch(async () => ((concept = await labeller.concept()), describe()), { signal });

  const controls = h(
    "div.actions",
    form(
      "form.actions.grow",
      () => set({ threshold: +number.value }),
      slider,
      number,
      h("button.primary.changes", "Set threshold"),
    ),
    form(
      "form.actions.changes",
      () => set({ precision: +precision.value }),
      h("label.inline", "or a precision of", precision),
      h("button", "Set precision"),
    ),
  );
  return [h("section.panel.stack.threshold", h("div.row", state, reset), controls), sides];
}

function inForce({ threshold, asked_precision, asked_threshold }) {
  let origin = asked_threshold == null ? "the model's own" : "as it was set";
  if (asked_precision != null) origin = `for a precision of ${asked_precision}`;
  return `Present from ${decimal(threshold, 3)}, ${origin}`;
}
