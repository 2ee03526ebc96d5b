// Building blocks. Text only ever enters the page as text nodes and attribute values.

/** An element from "tag.class.class", optional attributes and listeners, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children, leaving out those that are false or missing. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((it) => it !== false && it != null));
  return element;
}

/** A button that is disabled while its action runs. */
export function button(selector, label, action, attributes = {}) {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      await action();
    } finally {
      currentTarget.disabled = false;
    }
  };
  return h(selector, { type: "button", onclick, ...attributes }, label);
}

/** A form whose action gets its fields by name. */
export function form(selector, action, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return action(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h(selector, { onsubmit }, children);
}

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));
export const checkbox = (name, label, hint) =>
  h("label.check", h("input", { type: "checkbox", name }), label, hint && h("small", hint));
export const empty = (title, ...children) => h("div.empty", h("h2", title), children);
export const meter = (share) => h("span.meter", { "--share": share ?? 0, "aria-hidden": "true" });
export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);

/** What a key does, for a legend. */
export const keyHint = ([name, text, { changes } = {}]) =>
  h(changes ? "span.changes" : "span", h("kbd", name), text);

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  const cell = (content, at) => h("td", { "data-heading": headings[at] }, content);
  return h(
    "table",
    head,
    h(
      "tbody",
      rows.map((cells) => h("tr", cells.map(cell))),
    ),
  );
}

export function openDialog(dialog) {
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("mousedown", ({ target }) => target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form in a dialog, which stays open and says why if the action fails. */
export function ask(title, verb, action, ...children) {
  const fault = h("p.fault", { role: "alert" });
  const submit = h("button.primary", verb);
  const attempt = async (values) => {
    submit.disabled = true;
    try {
      await action(values);
      dialog.close();
    } catch (error) {
      fill(fault, error.message);
      submit.disabled = false;
    }
  };
  const actions = h(
    "div.actions",
    button("button", "Cancel", () => dialog.close()),
    submit,
  );
  const content = form("form.stack", attempt, h("h2", title), children, fault, actions);
  const dialog = openDialog(h("dialog.ask", { "aria-label": title }, content));
}

export function toast(message, action) {
  document.querySelector(".toast")?.remove();
  const note = h("div.toast", { role: "alert", onclick: () => note.remove() }, message, action);
  (document.querySelector("dialog[open]") ?? document.body).append(note);
  setTimeout(() => note.remove(), (action ? 5000 : 3000) + 50 * message.length);
}

export const isTyping = () =>
  document.activeElement.matches("input, select, textarea") ||
  Boolean(document.querySelector("dialog.ask[open]"));

/** What is made for a page is not shown until all of it is, and is inert once it is being left. */
export const isShown = (element) => element.isConnected && !element.closest("[inert]");

/**
 * Single-key shortcuts, which give way to typing, to forms in dialogs and to the browser's own.
 * They work only while `owner` is shown.
 */
export function onKeys(actions, signal, owner = document.body) {
  const listener = (event) => {
    const name = event.key?.toLowerCase();
    // Some layouts need AltGr for "/", and Windows reports that as Ctrl with Alt.
    const chord = (event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph");
    if (chord || event.metaKey || !Object.hasOwn(actions, name)) return;
    if (isTyping() || !isShown(owner)) return;
    if (["enter", " "].includes(name) && event.target.closest("a, button, summary, video")) return;
    event.preventDefault();
    if (!event.repeat || name.startsWith("arrow")) actions[name]();
  };
  document.addEventListener("keydown", listener, { signal });
}
