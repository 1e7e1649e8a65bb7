// Chooses a backfill, showing the runs that it would make before any is started.

import { get, post } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { isOwner, mayOperate, mayOperateDownstream } from "../frame/session.js";
import { startBackfillButton } from "../parts/actions.js";
import { jobShares, plannedRunsCard, RUNS_A_PAGE, warnings } from "../parts/backfill-preview.js";
import { field, queryAsTyped, queryForm, tick } from "../parts/form.js";
import { count, moment } from "../parts/format.js";
import { card, empty, heading } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { selectionAddress } from "../parts/states.js";
import { variablesField, variablesIn, variablesText } from "../parts/variables.js";

// A plan is made on the scheduler's thread, so it is renewed only after many times what it took.
const PLAN_LASTS = 20;

const OPTIONS = [
  ["pipeline", "Whole pipeline", "Every job that is connected to this one."],
  ["upstream", "With upstream", "Also the slots of other jobs that these runs need."],
  ["downstream", "With downstream", "Also the jobs that depend on this one."],
  ["force", "Repeat successes", "Also slots that succeeded, or whose records were pruned."],
  ["keep_going", "Keep going", "Do not stop after three failed runs in a row."],
];

/** The variables may be secrets, so they are `kept` and no address holds them. */
function requestOf(query, { given, typed }) {
  if (!query.from || !query.to) return null;
  return {
    from: query.from,
    to: query.to,
    whole_days: true,
    parallel: Number(query.parallel || 1),
    env: typed === undefined ? given : variablesIn(typed),
    ...Object.fromEntries(OPTIONS.map(([name]) => [name, Boolean(query[name])])),
  };
}

function readForm(query, kept) {
  try {
    return { request: requestOf(query, kept) };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return { fault: error };
  }
}

function planFor(selection, body, kept) {
  const asked = JSON.stringify(body);
  const began = performance.now();
  if (kept.last?.asked === asked && began < kept.last.until) return kept.last.plan;
  const last = { asked, until: Number.POSITIVE_INFINITY };
  last.plan = orRefusal(post(`/jobs/${selection}/backfill`, body));
  last.plan.then(
    () => Object.assign(last, { until: began + PLAN_LASTS * (performance.now() - began) }),
    () => Object.assign(last, { until: 0 }),
  );
  kept.last = last;
  return last.plan;
}

/** The options that the login may use. One that the address sets shows, so that it can be unset. */
function optionsFor(job, query) {
  const upstream = job.depends_on.every((one) => mayOperate(one.job ?? one));
  const downstream = mayOperateDownstream(job.name);
  const allowed = { upstream, downstream, pipeline: upstream && downstream };
  return OPTIONS.filter(([name]) => allowed[name] !== false || query[name]);
}

function form(job, query, kept) {
  const oninput = ({ target }) => {
    kept.typed = target.value;
  };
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
      optionsFor(job, query).map(([name, label, detail]) => tick(label, name, query[name], detail)),
    ),
    isOwner() &&
      h(
        "div",
        null,
        variablesField({ name: null, rows: 2, oninput }, variablesText(kept.given ?? {})),
      ),
  );
}

function preview({ job, plan, request, offset }, query, kept) {
  // The button starts what the form shows, even before the preview has caught up with that.
  const { request: wanted, fault } = readForm(queryAsTyped(), kept);
  if (fault) return refusalBanner(fault);
  if (!plan) {
    const advice = "The runs that it would make appear here. Nothing starts until you say so.";
    return card("Preview", {}, empty("Choose a range", advice));
  }
  if (plan.refusal) return refusalBanner(plan.refusal);
  const range = h("span", null, moment(plan.first), " to ", moment(plan.last));
  const leftAlone =
    plan.left_alone > 0 && h("span", null, `${count(plan.left_alone, "slot")} left alone`);
  if (!plan.total) {
    const advice = "Every slot has succeeded. To run them again, tick Repeat successes.";
    return card("Preview", { aside: [range, leftAlone] }, empty("Nothing to run", advice));
  }
  const current = JSON.stringify(wanted) === JSON.stringify(request);
  const start = wanted && startBackfillButton(job.name, wanted, current && plan.total);
  const aside = [current ? [range, leftAlone] : h("span", null, "Updating…"), start];
  const { list, footer } = jobShares(plan, query);
  return h(
    "div.stack",
    { class: !current && "outdated", "aria-busy": !current },
    card("Preview", { aside, footer }, warnings(plan, request), list),
    plannedRunsCard(plan, offset),
  );
}

function about({ members, group, explanation, zone }) {
  const isTag = members > 0 && !group;
  const what = isTag ? count(members, "job") : explanation;
  return `${what}. A date, or a number of days such as 5d, means that whole day in ${zone}.`;
}

export default {
  section: "Backfills",
  title: (_, { job }) => `Backfill ${job.name}`,

  async load({ params: { selection }, query, kept }) {
    // `like` is the id of a backfill whose variables this one starts with.
    if (query.like) kept.given ??= (await get(`/backfills/${Number(query.like)}`)).env;
    const { request } = readForm(query, kept);
    const offset = Number(query.offset) || 0;
    const [job, plan] = await Promise.all([
      get(`/jobs/${selection}`),
      request &&
        planFor(selection, { ...request, dry_run: true, offset, limit: RUNS_A_PAGE }, kept),
    ]);
    return { job, plan, request, offset };
  },

  draw: (data, { query, kept }) => [
    heading(`Backfill ${data.job.name}`, {
      trail: [
        ["Jobs", "/jobs"],
        [data.job.name, selectionAddress(data.job.name)],
      ],
      about: about(data.job),
    }),
    form(data.job, query, kept),
    preview(data, query, kept),
  ],
};
