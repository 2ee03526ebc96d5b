// Alerts: the rules that post to webhooks, and what their receivers have not taken.

import * as api from "./api.js";
import { ask, button, empty, field, h, table, toast } from "./dom.js";
import { count, fileName, link, moment } from "./format.js";
import { announce } from "./notices.js";
import { changed, redraw, watch } from "./watch.js";

const EVENTS = { moment: "A new moment", done: "A video is done", failed: "A video has failed" };

export async function alertsPage({ signal }) {
  const { alert_hosts } = await api.setup();
  const [rules, failures] = [h("div"), h("div")];
  const update = async () => {
    const [all, failed] = await Promise.all([api.get("alerts"), api.get("alerts/failures")]);
    redraw(rules, rulesPanel, all, alert_hosts.length > 0);
    redraw(failures, failuresPanel, failed);
  };
  await update();
  watch(update, { signal });
  const about = "Have a webhook told of each new moment, or of each video that is done or failed.";
  return [
    h(
      "header.page",
      h("div.grow", h("h1", "Alerts"), h("p.muted", about)),
      alert_hosts.length > 0 &&
        button("button.primary.changes", "New rule", () => askRule(alert_hosts)),
    ),
    !alert_hosts.length && noHosts(),
    failures,
    rules,
  ];
}

function noHosts() {
  return h(
    "section.panel.stack.changes",
    h("h2", "No host is allowed yet"),
    h(
      "p.muted",
      "A rule makes the server send requests, so one that is added here may reach only the hosts in ",
      h("code", "SHOTRANK_ALERT_HOSTS"),
      ". Set that for the server and its workers, and start them again. Or run ",
      h("code", "shotrank alerts add CONCEPT --webhook URL"),
      ", which may reach any host.",
    ),
  );
}

async function askRule(hosts) {
  const concepts = await api.get("concepts");
  const choices = [
    ...concepts.map(({ name }) => [`A new moment of ${name}`, { concept: name }]),
    ...["done", "failed"].map((on) => [EVENTS[on], { on }]),
  ];
  const add = async ({ when, webhook, source, quiet_s }) => {
    const rule = { ...choices[when][1], webhook, source: source || null, quiet_s: +quiet_s };
    const { secret } = await api.post("alerts", rule);
    const shown = secret
      ? ["Its alerts are signed with this secret, which is shown only now: ", h("code", secret)]
      : "Its alerts are signed with the secret that this URL had already.";
    announce(secret ? "pending" : "done", h("p", h("strong", "The rule is in force. "), shown));
    changed();
  };
  const options = choices.map(([label], value) => h("option", { value }, label));
  ask(
    "New rule",
    "Add",
    add,
    field("When", h("select", { name: "when" }, options)),
    field(
      "Webhook",
      h("input", { name: "webhook", type: "url", required: true, autocomplete: "off" }),
      `Allowed: ${hosts.join(", ")}`,
    ),
    field("Source (optional)", h("input", { name: "source" }), "Only this file, folder or stream."),
    field(
      "Quiet time, in seconds",
      h("input", { name: "quiet_s", type: "number", min: 0, step: "any", value: 0 }),
      "After an alert, the rule's others are dropped for this long.",
    ),
  );
}

function rulesPanel(rules, canAdd) {
  if (!rules.length)
    return (
      canAdd && empty("No rules yet", h("p", "A rule applies to footage that arrives after it."))
    );
  const row = (rule) => {
    const { id, on, concept, webhook, source, quiet_s, waiting, failed, quieted } = rule;
    const limits = [source && `only ${source}`, quiet_s > 0 && `quiet for ${quiet_s} s`];
    const tallies = Object.entries({ waiting, failed, "dropped in quiet time": quieted });
    const test = () => api.post(`alerts/${id}/test`).then(() => toast(`${webhook} took the test.`));
    return [
      [
        EVENTS[on],
        concept && [" of ", h("a", { href: link("concept", { concept }) }, concept)],
        h("p.muted", limits.filter(Boolean).join(" · ")),
      ],
      webhook,
      tallies
        .filter(([, n]) => n)
        .map(([state, n]) => `${n} ${state}`)
        .join(", ") || null,
      h(
        "div.actions.changes",
        button("button", "Test", test),
        button("button.quiet.danger", "Remove", () => askRemove(rule)),
      ),
    ];
  };
  return h(
    "section.panel.rules",
    h("h2", "Rules"),
    table(["When", "Webhook", "Alerts", ""], rules.map(row)),
  );
}

function askRemove({ id, webhook, waiting, failed }) {
  const lost =
    waiting + failed > 0 && ` Its ${count(waiting + failed, "undelivered alert")} will go too.`;
  ask(
    "Remove this rule?",
    "Remove",
    () => api.remove(`alerts/${id}`).then(changed),
    h("p", `It will post no more to ${webhook}.`, lost),
  );
}

function failuresPanel(failures) {
  const retry = (path) => () => api.post(`${path}/retry`).then(changed);
  const row = ({ id, type, data, created_at, webhook, error, attempts, state }) => [
    [
      [data.concept ?? EVENTS[type.split(".").at(-1)] ?? type, data.source && fileName(data.source)]
        .filter(Boolean)
        .join(", "),
      h("p.muted", `${moment(created_at)}, to ${webhook}`),
    ],
    [
      error,
      h(
        "p.muted",
        `${count(attempts, "attempt")}. ${state === "failed" ? "Given up." : "Will try again."}`,
      ),
    ],
    h(
      "div.actions.changes",
      button("button", "Retry", retry(`alerts/failures/${id}`)),
      button("button.quiet", "Dismiss", () => api.remove(`alerts/failures/${id}`).then(changed)),
    ),
  ];
  const heading = h(
    "div.row",
    h("h2.grow.fault", "Not delivered"),
    failures.length > 1 && button("button.changes", "Retry all", retry("alerts/failures")),
  );
  return (
    failures.length > 0 &&
    h("section.panel.failures", heading, table(["Alert", "Cause", ""], failures.map(row)))
  );
}
