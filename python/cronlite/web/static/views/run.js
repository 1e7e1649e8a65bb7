// One run: its cause first, then its pipeline, output, attempts and lineage.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { address, amended } from "../frame/router.js";
import { acknowledgeButton, backfillButton, cancelButton, rerunButton } from "../parts/actions.js";
import { causeCard, offersRerun } from "../parts/cause.js";
import { commandText } from "../parts/definition.js";
import {
  count,
  duration,
  elapsed,
  moment,
  number,
  relative,
  sentence,
  size,
  timeText,
} from "../parts/format.js";
import { GRAPH_LIMIT, graphCard } from "../parts/graph.js";
import { card, facts, heading, table } from "../parts/layout.js";
import { LogReader, logCard } from "../parts/log.js";
import { orRefusal } from "../parts/problems.js";
import { badge, isOpen, mark, runAddress, runLink, slotsOf, stateName } from "../parts/states.js";

const MOST_ROWS = 30;
const DEEDS = {
  acknowledge: "Acknowledged",
  unacknowledge: "Acknowledgement undone",
  stop: "Asked to stop",
  call_off: "Called off",
};

function actions(run, why) {
  if (isOpen(run)) return cancelButton(run);
  return [
    run.needs_attention && acknowledgeButton(run),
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

/** The latest of many rows, and a link to all of them. */
function latest(rows, query) {
  if (rows.length <= MOST_ROWS || query.all) return [rows, null];
  const link = h("a", { href: amended({ all: 1 }) }, `Show all ${number(rows.length)}`);
  return [rows.slice(-MOST_ROWS), link];
}

function outputCaveat(run, attempt) {
  const last = run.attempts.at(-1).number;
  if (attempt.number < last) {
    const link = h("a", { href: runAddress(run.id) }, `Show the latest, attempt ${last}`);
    return ["This is an earlier attempt. ", link];
  }
  return isOpen(run) && attempt.finished_at && "This attempt has ended. The next has yet to start.";
}

function attemptsCard({ id, attempts }, shown, query) {
  const result = (one) => [
    sentence(one.outcome),
    one.failure && one.failure !== "exit" && [" ", h("span.tag", null, one.failure)],
    one.detail && h("span.detail", null, one.detail),
    one.left_running > 0 &&
      h("span.detail", null, `Left ${count(one.left_running, "process", "processes")} running`),
  ];
  const name = ({ number: attempt }) =>
    h(
      "a.name",
      {
        href: address(runAddress(id), { attempt, all: query.all }),
        "aria-current": attempt === shown,
        title: "Show its output",
      },
      `#${attempt}`,
    );
  const columns = [
    ["[Attempt]", name, "tight"],
    ["Result", result],
    ["Started", (one) => moment(one.started_at, { seconds: true })],
    [
      "Took",
      (one) => (one.finished_at ? duration(one.duration) : elapsed(one.started_at)),
      "right",
    ],
    ["CPU", (one) => duration(one.cpu_time), "right roomy"],
    ["Memory", (one) => size(one.peak_memory), "right roomy"],
  ];
  const [rows, aside] = latest(attempts, query);
  return card(
    "Attempts",
    { aside },
    table("Attempts", columns, rows, (one) => one.number),
  );
}

function lineageCard(title, runs, total) {
  const item = (run) =>
    h(
      "li",
      { key: run.id },
      mark(run.state),
      h("div.grows", null, runLink(run)),
      h("span.quiet", null, slotsOf(run)),
    );
  const aside =
    total > runs.length ? `${runs.length} of ${number(total)}` : runs.length > 5 && runs.length;
  return runs.length > 0 && card(title, { aside }, h("ul.rows.capped", null, runs.map(item)));
}

/** A title and a detail. The state that a deed leaves is no title for it: "Failed by root". */
function eventWords({ event, state, cause, reason, actor }) {
  if (event in DEEDS) {
    const detail = cause === "person" && event !== "call_off" ? null : reason;
    return [DEEDS[event] + (actor ? ` by ${actor}` : ""), detail];
  }
  // These reasons say who did what: "rerun by ana", "cancelled by ana".
  return cause === "person" && reason ? [sentence(reason)] : [stateName(state), reason];
}

function eventsCard({ changes }, query) {
  const item = (change) => {
    const { at, state } = change;
    const [title, detail] = eventWords(change);
    return h(
      "li",
      null,
      h("span.mark", { class: `is-${state}` }),
      h("div.grows", null, title, detail && h("span.detail", null, detail)),
      h("span.quiet", null, moment(at, { seconds: true })),
    );
  };
  const [rows, aside] = latest(changes, query);
  return changes.length > 0 && card("Events", { aside }, h("ol.rows.bygone", null, rows.map(item)));
}

function detailsCard(run, attempt) {
  const env = Object.entries(run.env ?? {}).map((pair) => pair.join("="));
  return card(
    "Details",
    {},
    facts([
      ["Logical time", [moment(run.logical_time), h("span.detail", null, run.zone)]],
      ["Last slot", run.slots > 1 && moment(run.last_slot)],
      ["Origin", [sentence(run.origin.replace("_", "-")), run.manual && ", filling no slot"]],
      [
        "Backfill",
        run.backfill && h("a", { href: `/backfills/${run.backfill}` }, `Backfill ${run.backfill}`),
      ],
      ["Next attempt", run.retry_at && [moment(run.retry_at), ", ", relative(run.retry_at)]],
      ["Command", attempt && h("code", null, commandText(attempt.command))],
      ["Environment", env.length > 0 && h("code", null, env.join("\n"))],
    ]),
  );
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
      orRefusal(get("/graph", { run: id, limit: GRAPH_LIMIT })),
    ]);
    const attempt =
      run.attempts.find((one) => one.number === Number(query.attempt)) ?? run.attempts.at(-1);
    if (attempt && kept.reader?.log.attempt !== attempt.number) {
      kept.reader = new LogReader(run.id, attempt.number);
    }
    const reader = attempt && kept.reader;
    await reader?.load(query);
    return { run, why, graph, attempt, reader };
  },

  async follow(data) {
    if (!isOpen(data.run)) return;
    // The cause says how long the run has been going.
    const asking = get(`/runs/${data.run.id}/why`);
    const [why] = await Promise.all([asking, data.reader?.log.catchUp()]);
    if (why.state === data.why.state) data.why = why;
  },

  draw({ run, why, graph, attempt, reader }, { query }) {
    const grid = h(
      "a",
      { href: address(`/pipelines/${run.job}`, { at: graph.logical_time }) },
      "Open the grid",
    );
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
        beside: [badge(run.state), run.overdue && badge("overdue")],
        about: [`Run ${run.id} for `, slotsOf(run)],
        actions: actions(run, why),
      }),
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
          detailsCard(run, attempt),
          lineageCard("Upstream", upstreamOf(run), run.upstream_total),
          lineageCard("Downstream", run.downstream, run.downstream_total),
        ),
      ),
    ];
  },
};
