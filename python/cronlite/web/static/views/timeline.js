// Attempts and waits over the whole host, or of one job, pipeline or tag.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { amended } from "../frame/router.js";
import { field, findJob, matches, queryForm, suggesting } from "../parts/form.js";
import { inZoneOf, moment } from "../parts/format.js";
import { lanes, lanesLegend } from "../parts/lanes.js";
import { card, choices, empty, heading, linkButton } from "../parts/layout.js";
import { orRefusal, refusalBanner } from "../parts/problems.js";
import { waitsCard } from "../parts/waits.js";

const WINDOWS = ["15m", "1h", "6h", "24h", "7d"];
const MOST_RUNS = 300;

/** The same length of time, just before or after the one shown. */
function shifted({ since, until }, direction) {
  const step = direction * (Date.parse(until) - Date.parse(since));
  const move = (time) => inZoneOf(time, Date.parse(time) + step);
  return amended({ since: move(since), until: move(until) });
}

/** Unless a window was asked for, the widest of up to six hours in which every run is drawn. */
async function fitting(query, pipeline, kept) {
  const { since, until, tag } = query;
  if (kept.query !== query) Object.assign(kept, { query, window: "6h" });
  const start = since ?? (until ? null : kept.window);
  const timeline = await orRefusal(
    get("/timeline", { since: start, until, pipeline, tag, limit: MOST_RUNS }),
  );
  const narrower = WINDOWS[WINDOWS.indexOf(kept.window) - 1];
  if (since || until || !timeline.truncated || !narrower) return timeline;
  kept.window = narrower;
  return fitting(query, pipeline, kept);
}

function answer(timeline, query) {
  if (timeline.refusal) return refusalBanner(timeline.refusal);
  const aside = [
    h(
      "span",
      null,
      moment(timeline.since, { seconds: false }),
      " to ",
      moment(timeline.until, { seconds: false }),
    ),
    h(
      "div.buttons",
      null,
      linkButton("Earlier", shifted(timeline, -1)),
      query.until && linkButton("Later", shifted(timeline, 1)),
    ),
  ];
  const cut =
    timeline.truncated &&
    `Only the newest ${MOST_RUNS} runs are drawn. Shorten the window, or name a pipeline or tag.`;
  return card(
    "Attempts and waits",
    { aside, footer: timeline.rows.length > 0 && lanesLegend() },
    cut && h("p.caveat", null, cut),
    timeline.rows.length
      ? lanes(timeline)
      : empty("Nothing ran in this window", "Widen it, or clear the filters."),
  );
}

export default {
  section: "Timeline",
  title: () => "Timeline",
  load({ query, kept }) {
    const finding = findJob(query.pipeline);
    const drawing = (job) => fitting(query, job, kept);
    const timeline = query.pipeline ? finding.then(({ job }) => drawing(job)) : drawing();
    return Promise.all([timeline, finding, matches(query.tag)]);
  },
  draw: ([timeline, { jobs }, { tags }], { query, kept }) => [
    heading("Timeline", {
      actions: choices(
        "Window",
        WINDOWS.map((since) => [
          since,
          amended({ since, until: null }),
          !query.until && since === (query.since ?? kept.window),
        ]),
      ),
    }),
    queryForm(
      "Filter the timeline",
      { class: "fields" },
      suggesting("Job, with its pipeline", "pipeline", query.pipeline, jobs, {
        type: "search",
        grows: true,
      }),
      suggesting("Tag", "tag", query.tag, tags),
      field("Since", "since", query.since, { placeholder: kept.window }),
      field("Until", "until", query.until, { placeholder: "now" }),
    ),
    answer(timeline, query),
    !timeline.refusal && waitsCard(timeline, query),
  ],
};
