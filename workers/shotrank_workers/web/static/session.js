// Signing in and out of a server that has a token.

import * as api from "./api.js";
import { field, h } from "./dom.js";

export const signIn = (given) => api.post("session", given);

export async function signOut() {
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
  return field("Token", input, "The SHOTRANK_TOKEN that this server was started with.");
}
