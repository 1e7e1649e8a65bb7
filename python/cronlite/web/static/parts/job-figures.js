// A job's headline figures and its chart, over a window that can reach all of its history.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { amended } from "../frame/router.js";
import { chart, seriesOf } from "./chart.js";
import { count, duration, moment, NOTHING, percent, relative, size } from "./format.js";
import { card, choices, figures, linkButton } from "./layout.js";

const WINDOWS = ["24h", "7d", "30d", "90d", "all"];
const BEFORE_ALL_RUNS = "1900-01-01";
const NOTABLE_TREND = 0.1;

export async function statsOf(job, { since = "30d", until }) {
  const query = { job, since: since === "all" ? BEFORE_ALL_RUNS : since, until };
  return (await get("/stats", query)).jobs[0];
}

function trendWords(trend) {
  if (trend === null) return null;
  if (Math.abs(trend) < NOTABLE_TREND) return "steady";
  return `${Math.round(Math.abs(trend) * 100)}% ${trend > 0 ? "slower" : "faster"} lately`;
}

export function headlines(job, stats) {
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

/** A chart holds the latest runs of its window. These lead to the others. */
function pages({ measured, series }, until) {
  const hasEarlier = measured > series.length;
  if (!hasEarlier && !until) return null;
  const earlier = hasEarlier && amended({ until: series[0].logical_time });
  return [
    h("span", null, until ? "This chart and the figures above end early." : "There are more runs."),
    h(
      "div.buttons",
      null,
      earlier && linkButton("Earlier runs", earlier),
      until && linkButton("Latest runs", amended({ until: null })),
    ),
  ];
}

export function chartCard(stats, { measure, since: chosen = "30d", until }) {
  const all = seriesOf(stats);
  const shown = all.find(({ key }) => key === measure) ?? all[0];
  const choice = (one) => [one.name, amended({ measure: one.key }), one === shown];
  const outputs = all.filter(({ isOutput }) => isOutput);
  const windows = WINDOWS.map((since) => [
    since === "all" ? "All" : since,
    amended({ since, until: null }),
    since === chosen,
  ]);
  const aside = [
    choices("Measure", all.filter(({ isOutput }) => !isOutput).map(choice)),
    outputs.length > 0 && choices("Output", outputs.map(choice)),
    choices("Window", windows),
  ];
  const footer = pages(stats, until);
  return card(`${shown.name} of each run`, { aside, footer, key: "chart" }, chart(shown));
}
