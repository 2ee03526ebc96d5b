// Tokens: who may use this server, and whether they may change anything.

import * as api from "./api.js";
import { ask, button, checkbox, empty, field, fill, h, table, toast } from "./dom.js";
import { moment } from "./format.js";
import { changed, redraw, watch } from "./watch.js";

export async function tokensPage({ signal }) {
  if ((await api.setup()).read_only)
    return empty("Your token is read-only", h("p", "It takes a full one to see or add tokens."));
  const [secret, list] = [h("div"), h("div")];
  const update = async () => {
    const [tokens, setup] = await Promise.all([api.get("tokens"), api.get("setup")]);
    redraw(list, tokensPanel, tokens, setup);
  };
  await update();
  watch(update, { signal });
  const about = "Give each person or program its own, so that you can revoke it alone.";
  return [
    h(
      "header.page",
      h("div.grow", h("h1", "Tokens"), h("p.muted", about)),
      button("button.primary", "New token", () => askToken(secret)),
    ),
    secret,
    list,
  ];
}

async function askToken(place) {
  const { needs_token } = await api.get("setup");
  const add = async ({ name, read_only }) => {
    fill(place, secretPanel(await api.post("tokens", { name, read_only: Boolean(read_only) })));
    api.forgetSetup();
    changed();
  };
  const input = h("input", { name: "name", required: true, maxlength: 100, autocomplete: "off" });
  ask(
    "New token",
    "Add",
    add,
    field("Name", input, "Whose it is, or what it is for."),
    needs_token
      ? checkbox("read_only", "Read-only", "It can look, search, play and export.")
      : h("p", "This is the first, so it is yours. From then on the server asks everyone for one."),
  );
}

function secretPanel({ name, secret }) {
  const input = h("input", { readonly: true, value: secret, onfocus: () => input.select() });
  const copy = () => navigator.clipboard.writeText(secret).then(() => toast("Copied."));
  const panel = h(
    "section.panel.stack",
    field(`The secret of ${name}`, input, "Keep it now: it cannot be shown again."),
    h(
      "div.actions",
      Boolean(navigator.clipboard) && button("button", "Copy", copy), // Only over HTTPS, or locally.
      button("button", "Done", () => panel.remove()),
    ),
  );
  return panel;
}

function tokensPanel(tokens, { needs_token, token: own }) {
  if (!tokens.length) {
    const state = needs_token
      ? "You are signed in with the server's SHOTRANK_TOKEN."
      : "This server answers its own machine without asking for one.";
    return empty("No named tokens", h("p", state));
  }
  const row = ({ name, read_only, created_at }) => [
    [name, name === own && h("p.muted", "You are signed in with this.")],
    read_only ? "Read-only" : "Full",
    moment(created_at),
    h(
      "div.actions",
      button("button.quiet.danger", "Revoke", () => askRevoke(name, name === own)),
    ),
  ];
  return h("section.panel.rules", table(["Name", "Access", "Added", ""], tokens.map(row)));
}

function askRevoke(name, isOwn) {
  const revoke = () => api.remove("tokens", { name }).then(isOwn ? () => location.reload() : changed);
  ask(
    "Revoke this token?",
    "Revoke",
    revoke,
    h("p", `Whoever uses ${name} is signed out at once.`),
    isOwn && h("p.fault", "That includes you. You will need another token to come back."),
  );
}
