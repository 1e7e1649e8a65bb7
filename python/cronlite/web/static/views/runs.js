import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { RUN_STATES } from "../frame/model.js";
import { field, jobField, menu, namesLike, queryForm } from "../parts/form.js";
import { empty, heading, pager } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { runTable } from "../parts/run-table.js";
import { stateName } from "../parts/states.js";

const STATES = [
  ["", "Any"],
  ["failed,blocked,missed", "Went wrong"],
  ["running,retrying,waiting", "Not yet ended"],
  ...RUN_STATES.map((state) => [state, stateName(state)]),
];

function list({ runs, next, refusal }, query) {
  if (refusal) return refusalBanner(refusal);
  const paging = pager(query, next, { first: "Newest", more: "Older" });
  const nothing = Object.keys(query).length
    ? empty("No run matches", "Widen the time, or clear the filters.")
    : empty("No runs yet", "Trigger a job, or wait for its first slot.");
  return h(
    "div.card",
    null,
    runs.length ? runTable(runs) : nothing,
    paging && h("footer", null, paging),
  );
}

export default {
  section: "Runs",
  title: () => "Runs",
  load: ({ query: { job, tag, state, since, until, cursor } }) =>
    Promise.all([
      orRefusal(get("/runs", { job, tag, state, since, until, cursor, limit: 50 })),
      namesLike(job),
    ]),
  draw: ([page, names], { query }) => [
    heading("Runs"),
    queryForm(
      "Filter runs",
      { class: "fields" },
      jobField("Job", "job", query.job, names),
      field("Tag", "tag", query.tag),
      menu("State", "state", query.state, STATES),
      field("Since", "since", query.since, { placeholder: "7d" }),
      field("Until", "until", query.until, { placeholder: "yesterday 02:14" }),
    ),
    list(page, query),
  ],
};
