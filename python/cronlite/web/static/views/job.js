// One job: why its latest slot went as it did, its figures, its history and its definition.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { address, amended } from "../frame/router.js";
import { backfillButton, pauseButton, triggerButton } from "../parts/actions.js";
import { causeCard } from "../parts/cause.js";
import { chart, MEASURES } from "../parts/chart.js";
import { definition } from "../parts/definition.js";
import { field, queryForm } from "../parts/form.js";
import {
  count,
  duration,
  moment,
  NOTHING,
  percent,
  relative,
  sentence,
  size,
} from "../parts/format.js";
import { banner, card, choices, empty, figures, heading, linkButton } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { runTable } from "../parts/run-table.js";
import { badge } from "../parts/states.js";

const WINDOWS = ["24h", "7d", "30d", "90d"];
const NOTABLE_TREND = 0.1;

function trendWords(trend) {
  if (trend === null) return null;
  if (Math.abs(trend) < NOTABLE_TREND) return "steady";
  return `${Math.round(Math.abs(trend) * 100)}% ${trend > 0 ? "slower" : "faster"} lately`;
}

function headlines(job, stats) {
  const { duration: took, peak_memory: memory } = stats;
  return figures([
    {
      label: "Next run",
      value: relative(job.next_run),
      note: job.next_run && moment(job.next_run),
    },
    {
      label: "Last success",
      value: relative(job.last_success_at),
      note: job.last_success_at && moment(job.last_success_at, { seconds: false }),
    },
    {
      label: "Success rate",
      value: percent(stats.success_rate),
      note: `${count(stats.runs, "run")}, ${stats.retried} retried`,
    },
    {
      label: "Median duration",
      value: duration(took?.p50),
      note:
        took && [`p90 ${duration(took.p90)}`, trendWords(stats.trend)].filter(Boolean).join(", "),
    },
    {
      label: "Peak memory",
      value: memory ? size(memory.max) : NOTHING,
      note: memory && `median ${size(memory.p50)}`,
    },
  ]);
}

function chartCard(stats, query) {
  const measure = Object.hasOwn(MEASURES, query.measure) ? query.measure : "duration";
  const aside = [
    choices(
      "Measure",
      Object.entries(MEASURES).map(([key, [text]]) => [
        text,
        amended({ measure: key }),
        key === measure,
      ]),
    ),
    choices(
      "Window",
      WINDOWS.map((since) => [since, amended({ since }), since === (query.since ?? "30d")]),
    ),
  ];
  return card(
    `${MEASURES[measure][0]} of each run`,
    { aside, key: "chart" },
    chart(stats, measure),
  );
}

function historyCard(name, { runs, next }) {
  return card(
    "History",
    { aside: next && h("a", { href: address("/runs", { job: name }) }, "All runs") },
    runs.length
      ? runTable(runs, { withJob: false })
      : empty("No runs yet", "Trigger it to try it now, or wait for its first slot."),
  );
}

function timesCard(title, items) {
  return items.length > 0 && card(title, {}, h("ul.rows", null, items));
}

function timeRow(time, text) {
  return h("li", null, h("div.grows", null, text), h("span.quiet", null, relative(time)));
}

function actions(job) {
  const linked = job.depends_on.length > 0 || job.children.length > 0;
  return [
    linked && linkButton("Pipeline", `/pipelines/${job.name}`, "pipelines"),
    backfillButton(job.name),
    pauseButton(job),
    job.children.length > 0 && triggerButton(job.name, { downstream: true }),
    triggerButton(job.name),
  ];
}

export default {
  section: "Jobs",
  title: ({ params }) => params.name,

  async load({ params: { name }, query }) {
    const [job, why, stats, history] = await Promise.all([
      get(`/jobs/${name}`),
      orRefusal(get(`/jobs/${name}/why`, { at: query.at })),
      get("/stats", { job: name, since: query.since }),
      get("/runs", { job: name, limit: 15 }),
    ]);
    return { job, why, stats: stats.jobs[0], history };
  },

  draw: ({ job, why, stats, history }, { query }) => [
    heading(job.name, {
      trail: [["Jobs", "/jobs"]],
      beside: job.paused && badge("paused"),
      about: [job.description, job.explanation].filter(Boolean).join(" · "),
      actions: actions(job),
    }),
    job.problem && banner(job.problem, { bad: true }),
    job.warnings.map((warning) => banner(warning)),
    h(
      "div.inquiry",
      null,
      h("h2", null, query.at ? "At that time" : "Latest"),
      queryForm(
        "Ask about another time",
        {},
        field("What happened at", "at", query.at, { placeholder: "yesterday 02:00" }),
      ),
    ),
    why.refusal ? refusalBanner(why.refusal) : causeCard(why),
    headlines(job, stats),
    chartCard(stats, query),
    h(
      "div.columns.wide-first",
      null,
      historyCard(job.name, history),
      h(
        "div.stack",
        null,
        card("Definition", {}, definition(job)),
        timesCard(
          "Next runs",
          job.next_runs.map((time) => timeRow(time, moment(time))),
        ),
        timesCard(
          "Changes",
          job.changes.map(({ at, action, actor }) =>
            timeRow(at, `${sentence(action)} by ${actor}`),
          ),
        ),
      ),
    ),
  ],
};
