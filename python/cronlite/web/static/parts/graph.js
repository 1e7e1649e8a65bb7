// The dependency graph, with each job in the state of its run for one logical time.

import { h, remembered } from "../frame/dom.js";
import { duration, moment, number } from "./format.js";
import { layOut, NODE_HEIGHT } from "./graph-layout.js";
import { card, scrolling } from "./layout.js";
import { badge, describeRun, look, runAddress, stateName } from "./states.js";

export const GRAPH_LIMIT = 60;

function node({ job, run, paused, explanation }, place, current) {
  const state = run?.state ?? (paused ? "paused" : "not_recorded");
  const took = run?.duration && run.state !== "running" ? ` · ${duration(run.duration)}` : "";
  const props = {
    key: job,
    class: look(state),
    href: run ? runAddress(run.id) : `/jobs/${job}`,
    title: run ? describeRun(run) : `${job}: ${explanation}`,
    "aria-current": job === current,
    "--x": `${place.x}px`,
    "--y": `${place.y - NODE_HEIGHT / 2}px`,
  };
  return h(
    "a.node",
    props,
    h("span.mark", { class: look(state) }),
    h("span.label", null, h("strong", null, job), " ", h("span", null, stateName(state), took)),
  );
}

function line({ edge, path, stopped }) {
  const classes = [edge.on !== "success" && "conditional", stopped && "stopped"];
  const condition = edge.on === "success" ? "" : `, on ${edge.on}`;
  return h(
    "path",
    { d: path, class: classes.filter(Boolean).join(" ") },
    h("title", null, `${edge.job} depends on ${edge.upstream}${condition}`),
  );
}

const drawing = remembered(({ nodes, edges }, current) => {
  const longest = Math.max(...nodes.map(({ job }) => job.length));
  const nodeWidth = Math.min(240, Math.max(164, 54 + longest * 7.4));
  const { places, paths, width, height } = layOut(nodes, edges, nodeWidth);
  const states = new Map(nodes.map(({ job, run }) => [job, run?.state]));
  const lines = paths.map(({ edge, path }) => {
    const stopped = states.get(edge.job) === "blocked" && states.get(edge.upstream) !== "success";
    return { edge, path, stopped };
  });
  // The way that a failure spread is drawn on top.
  lines.sort((a, b) => a.stopped - b.stopped);
  const sizes = { "--width": `${width}px`, "--height": `${height}px`, "--node": `${nodeWidth}px` };
  return h(
    "div.graph",
    sizes,
    h("svg", { width, height, "aria-hidden": true }, lines.map(line)),
    nodes.map((one) => node(one, places.get(one.job), current)),
  );
});

export function graphCard(graph, { title = "Graph", current, more } = {}) {
  const warnings = graph.edges.filter(({ warning }) => warning).slice(0, 3);
  const notes = [
    graph.total > graph.nodes.length &&
      `The ${graph.nodes.length} nearest of ${number(graph.total)} jobs. Open one to see those around it.`,
    graph.edges.some(({ on }) => on !== "success") &&
      "A dashed line leads to a job that runs on failure, or on any end.",
    ...warnings.map(({ warning }) => warning),
  ].filter(Boolean);
  const aside = [
    graph.logical_time && moment(graph.logical_time),
    graph.state && badge(graph.state),
    more,
  ];
  return card(
    title,
    { aside, footer: notes.length > 0 && notes.map((note) => h("p", null, note)) },
    scrolling("Dependency graph", drawing(graph, current), { class: "canvas" }),
  );
}
