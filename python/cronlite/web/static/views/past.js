// Every job as it stood at a past time.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { address } from "../frame/router.js";
import { field, queryForm } from "../parts/form.js";
import { moment } from "../parts/format.js";
import { foldLink, isOpened, isWorse, tally } from "../parts/groups.js";
import { card, empty, heading, pager, table } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { badge, jobLink, runAddress, runBadge, stateName, stateOf } from "../parts/states.js";

const FIRST_GUESS = "1h ago";
const ROWS = 50;
// More are fetched than shown, since a folded group takes many of them.
const FETCHED = 300;

function pausedTag(paused) {
  return paused && h("span.tag", null, "paused");
}

function jobThen({ run, attempt, paused }) {
  const state = run
    ? badge(stateOf(run), address(runAddress(run.id), { attempt }))
    : badge("never_ran");
  return h("span.stacked", null, state, pausedTag(paused));
}

function jobNow({ run_now: run, paused_now: paused, removed }) {
  if (removed) return h("span.tag", null, "removed");
  return h("span.stacked", null, runBadge(run), pausedTag(paused));
}

function name(row) {
  const { job, run, members, states, state_now: later, removed } = row;
  const details = [
    members ? tally(states) : run?.short_reason,
    !members && run && later !== run.state && `This run is now: ${stateName(later)}`,
  ];
  return [
    removed ? h("a.name", { href: address("/runs", { job }) }, job) : jobLink(job),
    foldLink(row),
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

/** One row for the members of a group: the worst of their runs then, and the worst now. */
function together(group, members) {
  const worst = (key) => members.reduce((a, b) => (isWorse(b[key], a[key]) ? b : a));
  const states = {};
  for (const { run } of members) if (run) states[run.state] = (states[run.state] ?? 0) + 1;
  return {
    ...worst("run"),
    job: group,
    members: members.length,
    states,
    run_now: worst("run_now").run_now,
    paused: members.every(({ paused }) => paused),
    paused_now: members.every(({ paused_now }) => paused_now),
  };
}

/** A page of rows, and the cursor for the next, which is the last name on this one. */
function pageOf({ jobs, next }) {
  const sets = [];
  for (const job of jobs) {
    const joins = job.group && job.group === sets.at(-1)?.[0].group && !isOpened(job.group);
    if (joins) sets.at(-1).push(job);
    else sets.push([job]);
  }
  const shown = sets.slice(0, ROWS);
  return {
    rows: shown.map((set) => (set.length > 1 ? together(set[0].group, set) : set[0])),
    next: sets.length > ROWS ? shown.at(-1).at(-1).job : next,
  };
}

function answer(then, query) {
  if (then.refusal) return refusalBanner(then.refusal);
  const { rows, next } = pageOf(then);
  return card(
    then.headline,
    { key: "then", footer: pager(query, next) },
    rows.length
      ? table("Jobs", COLUMNS, rows, ({ job }) => job)
      : empty("No job existed then", "Try a later time."),
  );
}

export default {
  section: "Overview",
  title: () => "Look back",
  load: ({ query }) =>
    orRefusal(
      get("/status/at", { at: query.at ?? FIRST_GUESS, cursor: query.cursor, limit: FETCHED }),
    ),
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
