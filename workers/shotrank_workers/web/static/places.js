// What Back comes back to: how far each page of the history was scrolled, and what lay over it.

const STORED = "places";
const MOST_KEPT = 100;

const places = new Map(JSON.parse(sessionStorage.getItem(STORED)));
let entry, address, carried, cover;

// The browser would scroll before the page has its shots again.
history.scrollRestoration = "manual";
addEventListener("pagehide", () => {
  leave();
  sessionStorage.setItem(STORED, JSON.stringify([...places].slice(-MOST_KEPT)));
});

/** What the page that is shown keeps for a return to it. It must survive as JSON. */
export const here = () => places.get(entry.key);

function leave() {
  if (entry && !document.querySelector("main").inert) here().scrollY = scrollY;
}

/** Turn to the history's current entry. With `afresh`, forget what it kept. */
export function enter({ afresh }) {
  leave();
  entry = history.state?.key ? history.state : { key: Math.random() };
  history.replaceState(entry, "");
  address = location.hash;
  places.set(entry.key, carried ?? ((!afresh && places.get(entry.key)) || {}));
  carried = null;
}

/** Show another address of this page in its stead, scrolled as it is. */
export function replaceInPlace(address) {
  carried = here();
  location.replace(address);
}

/**
 * Have Back close a dialog. It gets a second entry of the same page, which is left there when it
 * closes otherwise: going back takes a while, and would undo whatever the user did meanwhile.
 */
export function closeOnBack(dialog) {
  cover = dialog;
  if (!entry.isCover) history.pushState((entry = { ...entry, isCover: true }), "");
  return dialog;
}

addEventListener("popstate", ({ state }) => {
  if (location.hash !== address) return;
  if (!state) return history.replaceState(entry, ""); // A link to this very page.
  if (state.key !== entry.key) return;
  entry = state;
  if (cover?.open) cover.close();
  else history.go(state.isCover ? 1 : -1);
});
