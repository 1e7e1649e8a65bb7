// Every job as it stood at a past time.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { field, queryForm } from "../parts/form.js";
import { moment, NOTHING } from "../parts/format.js";
import { card, empty, heading, pager, table } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { badge, jobLink, runAddress } from "../parts/states.js";

const FIRST_GUESS = "1h ago";

const COLUMNS = [
  [
    "Then",
    ({ run, paused }) =>
      run ? badge(run.state, runAddress(run.id)) : badge(paused ? "paused" : "never_ran"),
    "tight",
  ],
  [
    "Job",
    ({ job, run }) => [jobLink(job), run?.reason && h("span.detail", null, run.short_reason)],
  ],
  ["Logical time", ({ run }) => moment(run?.logical_time), "roomy"],
  ["Since", ({ since }) => moment(since), "roomy"],
  ["Now", ({ state_now }) => (state_now ? badge(state_now) : NOTHING), "tight"],
];

function answer(then, query) {
  if (then.refusal) return refusalBanner(then.refusal);
  return card(
    then.headline,
    { key: "then", footer: pager(query, then.next) },
    then.jobs.length
      ? table("Jobs", COLUMNS, then.jobs, ({ job }) => job)
      : empty("No job existed then", "Try a later time."),
  );
}

export default {
  section: "Overview",
  title: () => "Look back",
  load: ({ query }) =>
    orRefusal(get("/status/at", { at: query.at ?? FIRST_GUESS, cursor: query.cursor, limit: 50 })),
  draw: (then, { query }) => [
    heading("Look back", {
      trail: [["Overview", "/"]],
      about: "Every job as it stood at a past time.",
    }),
    queryForm(
      "Time",
      { class: "fields" },
      field("Time, such as yesterday 02:14", "at", query.at, {
        placeholder: FIRST_GUESS,
        grows: true,
        autofocus: true,
      }),
    ),
    answer(then, query),
  ],
};
