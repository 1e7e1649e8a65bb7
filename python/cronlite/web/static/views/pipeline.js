// One pipeline: its grid, and the graph and timeline of the logical time chosen in it.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { RUN_STATES } from "../frame/model.js";
import { amended } from "../frame/router.js";
import { mayOperateDownstream } from "../frame/session.js";
import { backfillButton } from "../parts/actions.js";
import { count } from "../parts/format.js";
import { GRAPH_LIMIT, graphCard } from "../parts/graph.js";
import { gridTable } from "../parts/grid.js";
import { holdBanners } from "../parts/holds.js";
import { lanes, lanesLegend } from "../parts/lanes.js";
import { card, choices, empty, heading, offsetPager, pager } from "../parts/layout.js";
import { badge, jobLinks, legend, runAddress, stateOf } from "../parts/states.js";
import { waitsCard } from "../parts/waits.js";

const ROWS = 40;
const COLUMNS = 30;
const TIMELINE_RUNS = 60;

function gridCard(grid, chosen, name, query) {
  const fresh = { at: null, cursor: null };
  const slotsOf =
    grid.own_slots &&
    choices("Whose slots are the columns", [
      [`By ${grid.name}`, amended({ own: null, ...fresh }), !query.own],
      [`By ${name}`, amended({ own: 1, ...fresh }), Boolean(query.own)],
    ]);
  const seen = new Set(grid.rows.flatMap(({ cells }) => cells.filter(Boolean).map(stateOf)));
  const options = {
    aside: [grid.zone, slotsOf, pager(query, grid.next, { first: "Latest", more: "Earlier" })],
    footer: grid.columns.length > 0 && [
      legend(
        [...RUN_STATES, "marked_success", "marked_skipped"].filter((state) => seen.has(state)),
      ),
      offsetPager("jobs", Number(query.offset ?? 0), ROWS, grid.total),
    ],
  };
  return card(
    "Runs by logical time",
    options,
    grid.columns.length
      ? gridTable(grid, chosen)
      : empty(
          grid.has_slots ? "No slot has run yet" : "No runs yet",
          grid.has_slots
            ? "A triggered run fills no slot, and so has no column. To fill past ones, start a backfill."
            : "A column appears each time it is triggered.",
        ),
  );
}

/** `at` is a column's own time, or from a link elsewhere, a slot of the job in the address. */
function chosenColumn({ columns, rows }, name, at) {
  if (!at) return columns.at(-1);
  const cells = rows.find(({ job }) => job === name)?.cells ?? [];
  return (
    columns.find(({ logical_time }) => logical_time === at) ??
    columns[cells.findLastIndex((cell) => cell?.logical_time === at)]
  );
}

export default {
  section: "Pipelines",
  title: (_, { grid }) => `Pipeline ${grid.name}`,

  async load({ params: { name }, query }) {
    const { at, cursor, offset, own, unfold } = query;
    const paging = { columns: COLUMNS, limit: ROWS, cursor, offset };
    const loadingGrid = get(`/jobs/${name}/grid`, { whole: !own, unfold, ...paging });
    const details = (forGraph, forTimeline) =>
      Promise.all([
        get("/graph", { ...forGraph, unfold, limit: GRAPH_LIMIT }),
        forTimeline && get("/timeline", { ...forTimeline, limit: TIMELINE_RUNS }),
      ]);
    const ofChosenColumn = (grid) => {
      const column = chosenColumn(grid, name, at);
      if (!column) return details({ job: name, at });
      const slot = { job: own ? name : grid.name, at: column.logical_time };
      return details(slot, column.run_id && { run: column.run_id });
    };
    // The latest column's graph and timeline need not wait for the grid.
    const [grid, [graph, timeline], { holds }] = await Promise.all([
      loadingGrid,
      at || cursor || own
        ? loadingGrid.then(ofChosenColumn)
        : details({ job: name, latest: true }, { pipeline: name, latest: true }),
      get("/holds"),
    ]);
    return { grid, graph, timeline, holds, column: chosenColumn(grid, name, at) };
  },

  draw({ grid, graph, timeline, holds, column }, { params: { name }, query }) {
    const cause =
      column?.state === "failed" && h("a", { href: runAddress(column.run_id) }, "See why");
    const rights = grid.rows.every(({ job }) => mayOperateDownstream(job));
    return [
      heading(grid.name, {
        trail: [["Pipelines", "/pipelines"]],
        beside: grid.state && badge(grid.state),
        about: `${count(grid.size, "job")}. A square opens its run; a circle chooses the time drawn below.`,
        actions: rights && grid.has_slots && backfillButton(grid.name, { pipeline: 1 }),
      }),
      holdBanners(holds),
      grid.owing.length > 0 && h("p.banner", null, "Needs attention: ", jobLinks(grid.owing)),
      gridCard(grid, column?.logical_time, name, query),
      graph.nodes.length > 0 && graphCard(graph, { more: cause }),
      timeline?.rows.length > 0 && [
        card(
          "Timeline",
          {
            aside: timeline.zone,
            footer: [lanesLegend(), timeline.truncated && `Only ${TIMELINE_RUNS} runs are drawn.`],
          },
          lanes(timeline),
        ),
        waitsCard(timeline, query),
      ],
    ];
  },
};
