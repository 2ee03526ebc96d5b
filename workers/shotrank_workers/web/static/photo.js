// A photo from its own file. Its keyframe stands in until that comes, or if it cannot.

import * as api from "./api.js";
import { fill, h } from "./dom.js";
import { viewUrl, withQuery } from "./format.js";

/** The longer side that fills a viewer on a dense screen. */
const SHOWN_PX = 2560;

export function photo(shot) {
  const path = `shots/${shot.shot_id}/photo`;
  const query = { most_px: SHOWN_PX };
  const still = h("img", { src: viewUrl(shot), alt: "" });
  const fault = h("p.fault", { role: "alert" });
  const whole = h("a.button.corner", { href: `api/${path}`, target: "_blank" }, "Full size");
  const real = h("img.photo", {
    src: withQuery(`api/${path}`, query),
    alt: "The photo",
    hidden: true,
    onload: () => (still.remove(), (real.hidden = whole.hidden = false)),
    onerror: async () => {
      const cause = await api.refusalOf(path, query);
      fill(fault, `This is only a small copy. ${cause ?? ""}`);
    },
  });
  whole.hidden = true;
  return [still, real, whole, fault];
}
