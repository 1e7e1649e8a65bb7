// A timeline: a lane for each job, with thick bars for attempts and thin ones for waits.

import { h, remembered } from "../frame/dom.js";
import { moveByArrows } from "../frame/keyboard.js";
import { clockOf, dayOf, duration, inZoneOf, timeText } from "./format.js";
import { jobLink, look, runAddress, stateName } from "./states.js";

const STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400,
];
const MOST_TICKS = 8;
const DAY = 86_400_000;

/** Round times, on the clock that `until` is written in. */
function ticks(start, end, until) {
  const fitting = STEPS.find((seconds) => (end - start) / seconds / 1000 <= MOST_TICKS);
  const step = fitting ? fitting * 1000 : Math.ceil((end - start) / MOST_TICKS / DAY) * DAY;
  const shift = Date.parse(`${inZoneOf(until, 0).slice(0, 19)}Z`);
  const all = [];
  for (let at = Math.ceil((start + shift) / step) * step - shift; at <= end; at += step) {
    const time = inZoneOf(until, at);
    const midnight = time.includes("T00:00:00");
    all.push({ at, text: midnight ? dayOf(time) : clockOf(time, step < 60_000) });
  }
  return all;
}

function bar(job, span, place, end) {
  const from = Date.parse(span.start);
  const to = span.end ? Date.parse(span.end) : end;
  const attempt = span.state === "running";
  const state = span.outcome ?? span.state;
  const what = attempt ? `attempt ${span.attempt}, ${stateName(state)}` : stateName(state);
  const reason = span.reason ? ` (${span.reason})` : "";
  const label = `${job}, ${timeText(span.start)}: ${what}${reason}, ${duration((to - from) / 1000)}`;
  return h(attempt ? "a.attempt" : "a.wait", {
    key: `${span.run_id} ${span.start}`,
    class: look(state),
    href: runAddress(span.run_id),
    tabindex: -1,
    title: label,
    "aria-label": label,
    "--from": place(from),
    "--to": place(to),
  });
}

export const lanes = remembered(({ since, until, rows }) => {
  const start = Date.parse(since);
  const end = Math.max(Date.parse(until), start + 1);
  const place = (at) => Math.min(1, Math.max(0, (at - start) / (end - start))).toFixed(5);
  const tick = ({ at, text }) => h("span", { "--from": place(at) }, h("span", null, text));
  const lane = ({ job, spans }) =>
    h(
      "div.lane",
      { key: job, title: job },
      jobLink(job),
      h(
        "div.track",
        null,
        spans.map((span) => bar(job, span, place, end)),
      ),
    );
  return h(
    "div.lanes",
    { onkeydown: moveByArrows },
    h("div.ruler", { "aria-hidden": true }, ticks(start, end, until).map(tick)),
    rows.map(lane),
  );
});

export function lanesLegend() {
  const item = (kind, state, text) =>
    h(
      "li",
      null,
      h("span.track", null, h(`span.${kind}`, { class: look(state), "--from": 0, "--to": 1 })),
      text,
    );
  return h(
    "ul.legend",
    { "aria-label": "Legend" },
    item("attempt", "success", "Succeeded"),
    item("attempt", "failed", "Failed"),
    item("attempt", "running", "Running"),
    item("wait", "waiting", "Waiting"),
    item("wait", "retrying", "Before a retry"),
    item("wait", "blocked", "Blocked"),
  );
}
