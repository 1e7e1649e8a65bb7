// What a backfill would run, and what a person should know before starting it.

import { h } from "../frame/dom.js";
import { amended } from "../frame/router.js";
import { count, moment, NOTHING, number } from "./format.js";
import { card, offsetPager, table } from "./layout.js";
import { jobLink, jobLinks } from "./states.js";

export const RUNS_A_PAGE = 50;
const JOBS_A_PAGE = 20;

const JOB_COLUMNS = [
  ["Job", ({ job }) => jobLink(job)],
  ["First", ({ first }) => moment(first)],
  ["Last", ({ last }) => moment(last)],
  ["Runs", ({ runs }) => number(runs), "right"],
];

const RUN_COLUMNS = [
  [
    "Job",
    ({ job, blocked_by }) => [
      jobLink(job),
      blocked_by && h("span.detail", null, `Would be blocked by ${blocked_by}`),
    ],
  ],
  ["Logical time", ({ logical_time }) => moment(logical_time)],
  ["CRONLITE_LOGICAL_DATE", ({ logical_date }) => h("code", null, logical_date), "roomy"],
  [
    "CRONLITE_PREVIOUS_DATE",
    ({ previous_date }) => h("code", null, previous_date ?? NOTHING),
    "roomy",
  ],
];

export function warnings(
  { jobs, would_block: blocked, lacking, lacking_earlier: earlier },
  request,
) {
  const those = (test) => {
    const names = jobs.filter(test).map(({ job }) => job);
    return names.length > 0 && jobLinks(names);
  };
  const [paused, held] = [those((job) => job.paused), those((job) => job.on_hold)];
  const cure = h("a", { href: amended({ upstream: 1, offset: null }) }, "With upstream");
  const all = [
    earlier.length > 0 && [
      jobLinks(earlier),
      " would be blocked by a slot before the range. Start earlier.",
    ],
    blocked > 0 &&
      (lacking.length > 0 || !earlier.length) && [
        `${count(blocked, "run")} would be blocked, as slots of `,
        lacking.length ? jobLinks(lacking) : "their upstreams",
        " have not succeeded. ",
        !request.upstream && !request.pipeline && [cure, " runs those too."],
      ],
    paused && ["Paused, but would be run all the same: ", paused, "."],
    held && ["On hold, so would wait until that ends: ", held, "."],
    ...[...new Set(jobs.flatMap(({ backfills }) => backfills))].map((id) => [
      h("a", { href: `/backfills/${id}` }, `Backfill ${id}`),
      " is already under way for ",
      those(({ backfills }) => backfills.includes(id)),
      ".",
    ]),
  ];
  return all.filter(Boolean).map((text) => h("p.banner", null, text));
}

export function jobShares({ jobs }, query) {
  const first = Math.min(Number(query.jobs) || 0, jobs.length - 1);
  const shown = jobs.slice(first, first + JOBS_A_PAGE);
  return {
    list: table("Planned jobs", JOB_COLUMNS, shown, ({ job }) => job),
    footer: offsetPager("jobs", first, JOBS_A_PAGE, jobs.length, "jobs"),
  };
}

export function plannedRunsCard({ runs, total }, offset) {
  return card(
    "Runs in order",
    { footer: offsetPager("runs", offset, RUNS_A_PAGE, total) },
    table("Planned runs", RUN_COLUMNS, runs, (run) => `${run.job} ${run.logical_time}`),
  );
}
