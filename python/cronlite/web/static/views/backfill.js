// One backfill and how far it has come.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { cancelBackfillButton } from "../parts/actions.js";
import { backfillProgress } from "../parts/backfill-progress.js";
import { duration, elapsed, moment, number } from "../parts/format.js";
import { banner, card, empty, figures, heading, pager } from "../parts/layout.js";
import { runTable } from "../parts/run-table.js";
import { badge } from "../parts/states.js";

function totals({ succeeded, failed, skipped, total, done, created_at, ended_at, state }) {
  const took = ended_at
    ? duration((Date.parse(ended_at) - Date.parse(created_at)) / 1000)
    : elapsed(created_at);
  return figures([
    { label: "Succeeded", value: number(succeeded) },
    { label: "Did not succeed", value: number(failed), bad: failed > 0 },
    { label: "Skipped", value: number(skipped) },
    { label: state === "running" ? "Still to run" : "Not reached", value: number(total - done) },
    { label: ended_at ? "Took" : "Running for", value: took },
  ]);
}

export default {
  section: "Backfills",
  title: (_, { backfill }) => `Backfill of ${backfill.job}`,

  async load({ params: { id }, query }) {
    const [backfill, page] = await Promise.all([
      get(`/backfills/${id}`),
      get("/runs", { backfill: id, cursor: query.cursor, limit: 30 }),
    ]);
    return { backfill, page };
  },

  draw: ({ backfill, page }, { query }) => [
    heading(`Backfill of ${backfill.job}`, {
      trail: [
        ["Backfills", "/backfills"],
        [backfill.job, `/jobs/${backfill.job}`],
      ],
      beside: badge(backfill.state),
      about: [
        moment(backfill.first),
        " to ",
        moment(backfill.last),
        ` · started by ${backfill.actor}`,
      ],
      actions: backfill.state === "running" && cancelBackfillButton(backfill),
    }),
    backfill.reason && banner(backfill.reason, { bad: backfill.state === "failed" }),
    h("div.card.padded", null, backfillProgress(backfill)),
    totals(backfill),
    card(
      "Runs",
      { footer: pager(query, page.next, { first: "Newest", more: "Older" }) },
      page.runs.length
        ? runTable(page.runs)
        : empty("No runs to show", "A backfill opens its runs a few at a time, behind live work."),
    ),
  ],
};
