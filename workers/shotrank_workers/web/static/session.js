// Signing in and out of a server that asks for a token.

import * as api from "./api.js";
import { button, field, h } from "./dom.js";

/** Another token may have other rights than those that the page was drawn for. */
export async function signIn({ token }) {
  const before = await api.setup().catch(() => null);
  await api.post("session", { token: token.trim() });
  api.forgetSetup();
  if (before && before.read_only !== (await api.setup()).read_only) location.reload();
}

const readOnly = h(
  "span.state",
  { hidden: true, title: "Your token can look, search, play and export, but change nothing." },
  "Read-only",
);
const leave = button("button.quiet", "Sign out", signOut, { hidden: true });

/** What the bar above each page says of the session. */
export const sessionControls = [readOnly, leave];

export function showSession({ needs_token, read_only }) {
  [readOnly.hidden, leave.hidden] = [!read_only, !needs_token];
  document.body.classList.toggle("read-only", read_only);
}

async function signOut() {
  await api.remove("session");
  location.reload();
}

export function tokenField() {
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  return field("Token", input, "One that was made for you, or the server's SHOTRANK_TOKEN.");
}
