// Explains an expression as it is typed.

import { post } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { amended } from "../frame/router.js";
import { field, menu, queryForm } from "../parts/form.js";
import { moment, relative, sentence } from "../parts/format.js";
import { card, facts, heading, withCode } from "../parts/layout.js";
import { orRefusal } from "../parts/problems.js";

const DIALECTS = [
  ["", "cron"],
  ["quartz", "Quartz"],
  ["aws", "AWS"],
  ["croniter", "croniter"],
  ["systemd", "systemd"],
];
const ZONES = h(
  "datalist",
  { id: "zones" },
  Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })),
);
const EXAMPLES = [
  "*/15 9-17 * * MON-FRI",
  "30 2 * * *",
  "0 6 L * *",
  "0 9 * * MON#1",
  "0 0 13 * FRI",
  "@every 90m",
];
const FIELDS = [
  ["minute", "0-59"],
  ["hour", "0-23"],
  ["day of month", "1-31, or L for the last"],
  ["month", "1-12, or JAN-DEC"],
  ["weekday", "0-7, or SUN-SAT; MON#1 is the first Monday"],
];

/** The expression, with the part that a message is about marked. */
function marked(expression, position) {
  if (typeof position !== "number") return null;
  const letters = [...expression];
  const [, word, rest] = letters
    .slice(position)
    .join("")
    .match(/^(\S*)(.*)$/s);
  return (
    word &&
    h("code.pointed", null, letters.slice(0, position).join(""), h("mark", null, word), rest)
  );
}

function remark(expression, { message, position, suggestion }, bad) {
  const advice =
    suggestion && !message.includes(suggestion) && h("p", null, withCode(sentence(suggestion)));
  return h(
    "div.banner",
    { class: bad && "bad" },
    marked(expression, position),
    h("p", null, withCode(sentence(message))),
    advice,
  );
}

function verdict(answer, expression) {
  if (!answer) return h("p.meaning.quiet", null, "Type an expression, or pick an example.");
  if (answer.refusal)
    return remark(
      expression,
      { message: answer.refusal.message, ...answer.refusal.problem.schedule },
      true,
    );
  return [
    h("p.meaning", null, answer.explanation),
    answer.warnings.map((warning) => remark(expression, warning, false)),
    answer.clock_changes.map((message) => remark(expression, { message }, false)),
  ];
}

function nextCard({ next, zone }) {
  const item = (time) =>
    h(
      "li",
      { key: time },
      h("div.grows", null, moment(time)),
      h("span.quiet", null, relative(time)),
    );
  return card("Next runs", { aside: zone }, h("ol.rows", null, next.map(item)));
}

export default {
  section: "Explain",
  title: () => "Explain",
  load: ({ query: { expression, tz, dialect } }) =>
    expression?.trim()
      ? orRefusal(post("/cron/explain", { expression, tz, dialect, count: 8 }))
      : null,
  draw: (answer, { query }) => [
    heading("Explain an expression"),
    queryForm(
      "Expression",
      { class: "card padded stack explainer" },
      h(
        "div.fields",
        null,
        field("Expression", "expression", query.expression, {
          placeholder: "minute hour day month weekday",
          grows: true,
          autofocus: true,
        }),
        field("Zone", "tz", query.tz, { placeholder: "The host's", list: "zones" }),
        menu("Dialect", "dialect", query.dialect, DIALECTS),
      ),
      ZONES,
      h("div.stack", { "aria-live": "polite" }, verdict(answer, query.expression)),
      h(
        "div.buttons",
        null,
        EXAMPLES.map((expression) =>
          h("a.tag", { href: amended({ expression, dialect: null }) }, h("code", null, expression)),
        ),
      ),
    ),
    h(
      "div.columns",
      null,
      answer?.next?.length > 0 && nextCard(answer),
      card("The five fields of cron", {}, facts(FIELDS)),
    ),
  ],
};
