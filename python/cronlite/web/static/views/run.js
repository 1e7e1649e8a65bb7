// One run: its cause first, then its pipeline, output, attempts and lineage.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { address } from "../frame/router.js";
import { acknowledgeButton, backfillButton, cancelButton, rerunButton } from "../parts/actions.js";
import { causeCard, offersRerun } from "../parts/cause.js";
import { count, timeText } from "../parts/format.js";
import { GRAPH_LIMIT, graphCard } from "../parts/graph.js";
import { holdBanners } from "../parts/holds.js";
import { heading } from "../parts/layout.js";
import { LogReader, logCard } from "../parts/log.js";
import { orRefusal } from "../parts/problems.js";
import { markButton, rerunWithButton } from "../parts/requests.js";
import {
  attemptsCard,
  detailsCard,
  eventsCard,
  lineageCard,
  valuesCard,
} from "../parts/run-record.js";
import { badge, isOpen, runAddress, slotsOf } from "../parts/states.js";

function actions(run, why, isRemoved) {
  if (isRemoved)
    return isOpen(run) ? cancelButton(run) : run.needs_attention && acknowledgeButton(run);
  if (isOpen(run)) return [run.state !== "running" && markButton(run), cancelButton(run)];
  return [
    run.needs_attention && acknowledgeButton(run),
    (run.state !== "success" || run.marked) && markButton(run),
    run.slots === 1 && rerunWithButton(run),
    run.state === "success" &&
      run.downstream_total > 0 &&
      rerunButton(run, { text: "Rerun with downstream", downstream: true }),
    run.slots === 1 && !offersRerun(why) && rerunButton(run),
    run.slots > 1 &&
      backfillButton(
        run.job,
        { from: run.logical_time, to: run.last_slot },
        `Backfill ${count(run.slots, "slot")}`,
      ),
  ];
}

function outputCaveat(run, attempt) {
  const last = run.attempts.at(-1).number;
  if (attempt.number < last) {
    const link = h("a", { href: runAddress(run.id) }, `Show the latest, attempt ${last}`);
    return ["This is an earlier attempt. ", link];
  }
  return isOpen(run) && attempt.finished_at && "This attempt has ended. The next has yet to start.";
}

/** A run's outputs are those of its last success, which may not be the attempt that is shown. */
function outputsCard(run, attempt) {
  const isShown = JSON.stringify(attempt?.outputs ?? {}) === JSON.stringify(run.outputs);
  if (isShown) return valuesCard("Outputs", run.outputs);
  return [
    valuesCard("Outputs", run.outputs, "Of its last success"),
    valuesCard(`Outputs of attempt ${attempt?.number}`, attempt?.outputs),
  ];
}

function upstreamOf({ upstream, blocker }) {
  return blocker && !upstream.some(({ id }) => id === blocker.id)
    ? [blocker, ...upstream]
    : upstream;
}

export default {
  section: "Runs",
  title: (_, { run }) => `${run.job}, ${timeText(run.logical_time)}`,

  async load({ params: { id }, query, kept }) {
    const [run, why, graph] = await Promise.all([
      get(`/runs/${id}`),
      get(`/runs/${id}/why`),
      // The job may have been removed; its runs are still shown.
      orRefusal(get("/graph", { run: id, unfold: query.unfold, limit: GRAPH_LIMIT })),
    ]);
    const attempt =
      run.attempts.find((one) => one.number === Number(query.attempt)) ?? run.attempts.at(-1);
    if (attempt && kept.reader?.log.attempt !== attempt.number) {
      kept.reader = new LogReader(run.id, attempt.number);
    }
    const reader = attempt && kept.reader;
    await reader?.load(query);
    const holds = run.cause === "hold" ? (await get("/holds")).holds : [];
    return { run, why, graph, attempt, reader, holds };
  },

  async follow(data) {
    if (!isOpen(data.run)) return;
    // The cause says how long the run has been going.
    const asking = get(`/runs/${data.run.id}/why`);
    const [why] = await Promise.all([asking, data.reader?.log.catchUp()]);
    if (why.state === data.why.state) data.why = why;
  },

  draw({ run, why, graph, attempt, reader, holds }, { query }) {
    const grid = h(
      "a",
      { href: address(`/pipelines/${run.job}`, { at: graph.logical_time }) },
      "Open the grid",
    );
    const isRemoved = graph.refusal?.status === 404;
    const output = attempt && logCard(reader, run.job, outputCaveat(run, attempt));
    const pipeline =
      graph.nodes?.length > 1 &&
      graphCard(graph, { title: "Pipeline", current: run.job, more: grid });
    return [
      heading(run.job, {
        trail: [
          ["Jobs", "/jobs"],
          [run.job, `/jobs/${run.job}`],
        ],
        beside: [
          badge(run.state),
          run.marked && h("span.tag", null, "marked"),
          isRemoved && h("span.tag", null, "job removed"),
          run.overdue && badge("overdue"),
        ],
        about: [`Run ${run.id} for `, run.file ? h("code", null, run.file) : slotsOf(run)],
        actions: actions(run, why, isRemoved),
      }),
      holdBanners(holds),
      causeCard(why, { withOutput: !why.ok }),
      pipeline,
      output,
      h(
        "div.columns.wide-first",
        null,
        h(
          "div.stack",
          null,
          attempt && attemptsCard(run, attempt.number, query),
          eventsCard(run, query),
        ),
        h(
          "div.stack",
          null,
          outputsCard(run, attempt),
          valuesCard("Inputs", attempt?.inputs),
          detailsCard(run, attempt),
          lineageCard("Upstream", upstreamOf(run), run.upstream_total),
          lineageCard("Downstream", run.downstream, run.downstream_total),
        ),
      ),
    ];
  },
};
