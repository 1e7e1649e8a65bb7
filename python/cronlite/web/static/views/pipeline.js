// One pipeline: its grid, and the graph and timeline of the logical time chosen in it.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { RUN_STATES } from "../frame/model.js";
import { amended } from "../frame/router.js";
import { backfillButton } from "../parts/actions.js";
import { count, number } from "../parts/format.js";
import { GRAPH_LIMIT, graphCard } from "../parts/graph.js";
import { gridTable } from "../parts/grid.js";
import { lanes, lanesLegend } from "../parts/lanes.js";
import { card, empty, heading, linkButton, pager } from "../parts/layout.js";
import { badge, legend, runAddress } from "../parts/states.js";

const ROWS = 40;
const COLUMNS = 30;

function rowPager({ total, rows }, offset) {
  if (total <= ROWS) return null;
  return h(
    "div.buttons",
    null,
    `Jobs ${number(offset + 1)} to ${number(offset + rows.length)} of ${number(total)}`,
    offset > 0 &&
      linkButton("Previous jobs", amended({ offset: Math.max(0, offset - ROWS) || null })),
    offset + ROWS < total && linkButton("Next jobs", amended({ offset: offset + ROWS })),
  );
}

function gridCard(grid, chosen, query) {
  const seen = new Set(grid.rows.flatMap(({ cells }) => cells.map((cell) => cell?.state)));
  const options = {
    aside: [grid.zone, pager(query, grid.next, { first: "Latest", more: "Earlier" })],
    footer: grid.columns.length > 0 && [
      legend(RUN_STATES.filter((state) => seen.has(state))),
      rowPager(grid, Number(query.offset ?? 0)),
    ],
  };
  return card(
    "Runs by logical time",
    options,
    grid.columns.length
      ? gridTable(grid, chosen)
      : empty(
          "No runs yet",
          "A column appears for each slot. To fill past ones, start a backfill.",
        ),
  );
}

export default {
  section: "Pipelines",
  title: ({ params }) => `Pipeline ${params.name}`,

  async load({ params: { name }, query }) {
    const { cursor, offset } = query;
    const grid = await get(`/jobs/${name}/grid`, { columns: COLUMNS, limit: ROWS, cursor, offset });
    const column =
      grid.columns.find(({ logical_time }) => logical_time === query.at) ??
      (query.at ? null : grid.columns.at(-1));
    const run = column?.run_id;
    const at = column?.logical_time ?? query.at;
    const [graph, timeline] = await Promise.all([
      get("/graph", { job: name, at, limit: GRAPH_LIMIT }),
      run && get("/timeline", { run, limit: GRAPH_LIMIT }),
    ]);
    return { grid, graph, timeline, column };
  },

  draw({ grid, graph, timeline, column }, { query }) {
    const cause =
      column?.state === "failed" && h("a", { href: runAddress(column.run_id) }, "See why");
    const latest = !query.cursor && grid.columns.at(-1);
    return [
      heading(grid.name, {
        trail: [["Pipelines", "/pipelines"]],
        beside: latest && badge(latest.state),
        about: `${count(grid.total, "job")}. A square opens its run; a circle chooses the time drawn below.`,
        actions: backfillButton(grid.name, { upstream: 1 }),
      }),
      gridCard(grid, column?.logical_time, query),
      graph.nodes.length > 0 && graphCard(graph, { more: cause }),
      timeline?.rows.length > 0 &&
        card(
          "Timeline",
          {
            aside: timeline.zone,
            footer: [lanesLegend(), timeline.truncated && `Only ${GRAPH_LIMIT} runs are drawn.`],
          },
          lanes(timeline),
        ),
    ];
  },
};
