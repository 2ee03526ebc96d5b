// Searches that are kept with the collection: a list's address, under a name.

import * as api from "./api.js";
import { ask, button, checkbox, field, fill, h, toast } from "./dom.js";
import { isSameName, link, tidy } from "./format.js";
import { altered } from "./query.js";

export async function openSaved({ page, query }) {
  const [list, question] = [h("ul.saved"), h("div")];
  const fault = h("p.fault", { role: "alert" });
  let searches = await api.get("searches");
  const draw = () =>
    fill(list, searches.length ? searches.map(row) : h("li.muted", "None is saved yet."));
  const attempt = async (request) => {
    try {
      await request;
      searches = await api.get("searches");
      fill(fault);
      draw();
    } catch (error) {
      fill(fault, error.message);
    }
  };

  function row(search) {
    const { name } = search;
    const onclick = () => list.closest("dialog").close();
    const rename = () => {
      const input = h("input.grow", { value: name, maxlength: 200, "aria-label": "New name" });
      const send = () => attempt(api.patch("searches", { name, new_name: input.value }));
      input.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), send());
      fill(line, input, button("button", "Rename", send), button("button.quiet", "Keep", draw));
      input.select();
    };
    const remove = async () => {
      await api.remove("searches", { name }).catch(api.ifMissing());
      const undo = button("button.quiet", "Undo", () => attempt(api.post("searches", search)));
      searches = searches.filter((it) => it !== search);
      fill(line, h("s.grow.muted", name), undo);
      undo.focus();
    };
    const line = h(
      "li.row",
      h("a.grow", { href: link(search.page, search.query), onclick }, name),
      button("button.quiet.changes", "Rename", rename, { "aria-label": `Rename ${name}` }),
      button("button.quiet.danger.changes", "Delete", remove, { "aria-label": `Delete ${name}` }),
    );
    return line;
  }

  const save = async ({ name, replace }) => {
    const taken = searches.find((it) => isSameName(it.name, name));
    if (taken && !replace) {
      fill(question, checkbox("replace", `Replace ${taken.name}`));
      throw new Error(`There is a saved search “${taken.name}” already. Replace it, or rename it.`);
    }
    const given = Object.entries(altered(query, {})).filter(([, value]) => value != null);
    const values = Object.fromEntries(given.map(([name, value]) => [name, [value].flat()]));
    await api.post("searches", { name, page, query: values, replace: Boolean(replace) });
    list.closest("dialog").addEventListener("close", () => toast(`Saved as ${tidy(name)}.`));
  };
  const name = h("input", {
    name: "name",
    required: true,
    maxlength: 200,
    autocomplete: "off",
    placeholder: "Its name",
    autofocus: !searches.length,
    oninput: () => fill(question),
  });
  const naming = field("Save this search", name);
  ask("Saved searches", "Save", save, draw(), fault, naming, question);
  for (const it of [naming, name.form.querySelector(".primary")]) it.classList.add("changes");
}
