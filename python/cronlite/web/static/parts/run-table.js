import { h } from "../frame/dom.js";
import { NOTHING, relative } from "./format.js";
import { table } from "./layout.js";
import { badge, durationOf, jobLink, runAddress, slotsOf } from "./states.js";

export function runTable(runs, { withJob = true } = {}) {
  const slot = (run) => [
    h("a.plain", { href: runAddress(run.id) }, slotsOf(run)),
    run.origin !== "schedule" && [" ", h("span.tag", null, run.origin.replace("_", "-"))],
    run.reason && h("span.detail", null, run.short_reason),
  ];
  const columns = [
    ["State", (run) => badge(run.state, runAddress(run.id)), "tight"],
    withJob && ["Job", (run) => jobLink(run.job)],
    ["Logical time", slot],
    ["Started", (run) => relative(run.started_at), "right roomy"],
    ["Attempts", (run) => run.attempts.length || NOTHING, "right roomy"],
    ["Took", durationOf, withJob ? "right roomy" : "right"],
  ];
  return table("Runs", columns, runs, (run) => run.id);
}
