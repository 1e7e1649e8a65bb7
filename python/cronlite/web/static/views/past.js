// Every job as it stood at a past time.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { address } from "../frame/router.js";
import { field, queryForm } from "../parts/form.js";
import { moment } from "../parts/format.js";
import { card, empty, heading, pager, table } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { badge, jobLink, runAddress, stateName } from "../parts/states.js";

const FIRST_GUESS = "1h ago";

function pausedTag(paused) {
  return paused && h("span.tag", null, "paused");
}

function jobThen({ run, attempt, paused }) {
  const state = run
    ? badge(run.state, address(runAddress(run.id), { attempt }))
    : badge("never_ran");
  return h("span.stacked", null, state, pausedTag(paused));
}

function jobNow({ run_now: run, paused_now: paused, removed }) {
  if (removed) return h("span.tag", null, "removed");
  const state = run ? badge(run.state, runAddress(run.id)) : badge("never_ran");
  return h("span.stacked", null, state, pausedTag(paused));
}

function name({ job, run, state_now: later, removed }) {
  const details = [
    run?.short_reason,
    run && later !== run.state && `This run is now: ${stateName(later)}`,
  ];
  return [
    removed ? h("a.name", { href: address("/runs", { job }) }, job) : jobLink(job),
    details.filter(Boolean).map((text) => h("span.detail", null, text)),
  ];
}

const COLUMNS = [
  ["Then", jobThen, "tight"],
  ["Job", name],
  ["Logical time", ({ run }) => moment(run?.logical_time), "roomy"],
  ["Since", ({ since }) => moment(since), "roomy"],
  ["Now", jobNow, "tight"],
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
