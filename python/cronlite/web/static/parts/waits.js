// A timeline's waits in words, which its thin bars give only to a pointer.

import { h, remembered } from "../frame/dom.js";
import { amended } from "../frame/router.js";
import { duration, moment, number } from "./format.js";
import { extentOf } from "./lanes.js";
import { card, linkButton, table } from "./layout.js";
import { badge, runAddress } from "./states.js";

const SHOWN = 10;

const COLUMNS = [
  ["State", ({ state }) => badge(state), "tight"],
  [
    "Job and reason",
    ({ job, run_id, reason }) => [
      h("a.name", { href: runAddress(run_id) }, job),
      reason && h("span.detail", null, reason),
    ],
  ],
  ["From", ({ start }) => moment(start, { seconds: true })],
  ["Lasted", ({ seconds, end }) => [duration(seconds), !end && " so far"], "right"],
];

export const waitsCard = remembered(({ rows, now }, query) => {
  const measured = (job, span) => {
    const [from, to] = extentOf(span, now);
    return { ...span, job, seconds: (to - from) / 1000 };
  };
  const waits = rows
    .flatMap(({ job, spans }) => spans.map((span) => measured(job, span)))
    .filter(({ state }) => state !== "running")
    .sort((a, b) => b.seconds - a.seconds);
  if (!waits.length) return null;
  const shown = query.waits ? waits : waits.slice(0, SHOWN);
  const footer =
    shown.length < waits.length &&
    linkButton(`Show all ${number(waits.length)} waits`, amended({ waits: "all" }));
  return card(
    "Longest waits",
    { footer },
    table("Waits", COLUMNS, shown, ({ run_id, start }) => `${run_id} ${start}`),
  );
});
