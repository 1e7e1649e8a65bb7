// Chooses a backfill, showing the runs that it would make before any is started.

import { get, post } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { startBackfillButton } from "../parts/actions.js";
import { field, queryForm, tick } from "../parts/form.js";
import { count, moment, NOTHING, number } from "../parts/format.js";
import { banner, card, empty, heading, table } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { jobLink } from "../parts/states.js";

const SHOWN = 50;

const OPTIONS = [
  ["upstream", "With upstream", "Also the slots of other jobs that these runs need."],
  ["downstream", "With downstream", "Also the jobs that depend on this one."],
  ["force", "Repeat successes", "Also slots that succeeded, or whose records were pruned."],
  ["keep_going", "Keep going", "Do not stop after three failed runs in a row."],
];

const COLUMNS = [
  ["Job", ({ job }) => jobLink(job)],
  ["Logical time", ({ logical_time }) => moment(logical_time)],
  ["CRONLITE_LOGICAL_DATE", ({ logical_date }) => h("code", null, logical_date), "roomy"],
  [
    "CRONLITE_PREVIOUS_DATE",
    ({ previous_date }) => h("code", null, previous_date ?? NOTHING),
    "roomy",
  ],
];

function requestOf(query) {
  if (!query.from || !query.to) return null;
  const options = Object.fromEntries(OPTIONS.map(([name]) => [name, Boolean(query[name])]));
  return { from: query.from, to: query.to, parallel: Number(query.parallel ?? 1), ...options };
}

function form(query) {
  return queryForm(
    "Backfill",
    { class: "card padded stack" },
    h(
      "div.fields",
      null,
      field("From", "from", query.from, {
        placeholder: "7d, or a date",
        grows: true,
        autofocus: true,
      }),
      field("To, included", "to", query.to, { placeholder: "yesterday, or a date", grows: true }),
      field("Runs of a job at once", "parallel", query.parallel, {
        type: "number",
        min: 1,
        placeholder: 1,
      }),
    ),
    h(
      "div.ticks",
      null,
      OPTIONS.map(([name, label, detail]) => tick(label, name, query[name], detail)),
    ),
  );
}

function preview(name, plan, request) {
  if (!plan)
    return card(
      "Preview",
      {},
      empty(
        "Choose a range",
        "The runs that it would make appear here. Nothing starts until you say so.",
      ),
    );
  if (plan.refusal) return refusalBanner(plan.refusal);
  const leftAlone = plan.left_alone > 0 && `${count(plan.left_alone, "slot")} left alone`;
  if (!plan.total) {
    const advice = leftAlone
      ? "To run them again, tick Repeat successes."
      : "The job has no slot in this range. Widen it.";
    return card("Preview", { aside: leftAlone }, empty("Nothing to run", advice));
  }
  const shares = plan.jobs
    .slice(0, 10)
    .map(({ job, runs }) => `${job} ${number(runs)}`)
    .join(", ");
  const options = {
    aside: [leftAlone, startBackfillButton(name, request, plan.total)],
    footer:
      plan.total > SHOWN &&
      `The first ${SHOWN} of ${number(plan.total)} runs: ${shares}${plan.jobs.length > 10 ? ", …" : ""}`,
  };
  return card(
    "Preview",
    options,
    plan.warnings.map((warning) => banner(warning, { bad: true })),
    table(
      "Planned runs",
      COLUMNS,
      plan.runs.slice(0, SHOWN),
      (run) => `${run.job} ${run.logical_time}`,
    ),
  );
}

export default {
  section: "Backfills",
  title: ({ params }) => `Backfill ${params.name}`,

  async load({ params: { name }, query, kept }) {
    const request = requestOf(query);
    // A plan can take the agent a while, so it is made once for each request, not at each change.
    if (kept.asked !== JSON.stringify(request)) {
      kept.asked = JSON.stringify(request);
      kept.plan =
        request && orRefusal(post(`/jobs/${name}/backfill`, { ...request, dry_run: true }));
      kept.plan?.catch(() => {
        kept.asked = null;
      });
    }
    const [job, plan] = await Promise.all([get(`/jobs/${name}`), kept.plan]);
    return { job, plan, request };
  },

  draw: ({ job, plan, request }, { query }) => [
    heading(`Backfill ${job.name}`, {
      trail: [
        ["Jobs", "/jobs"],
        [job.name, `/jobs/${job.name}`],
      ],
      about: `${job.explanation}. A date means that whole day in ${job.zone}.`,
    }),
    form(query),
    preview(job.name, plan, request),
  ],
};
