// A pipeline's jobs by logical time, under a row with the verdict for each time.

import { h, remembered } from "../frame/dom.js";
import { moveByArrows } from "../frame/keyboard.js";
import { amended } from "../frame/router.js";
import { clockOf, dayOf, duration, timeText, weekdayOf } from "./format.js";
import { foldLink, tally } from "./groups.js";
import { scrolling } from "./layout.js";
import { describeRun, jobLink, mark, slotAddress, stateName, stateOf } from "./states.js";

/** Labels for the columns: days under months if each has its own day, else times under days. */
function labels(columns) {
  const times = columns.map(({ logical_time }) => logical_time);
  const daily = new Set(times.map((time) => time.slice(0, 10))).size === times.length;
  const groups = [];
  for (const time of times) {
    const text = daily ? dayOf(time).replace(/^\d+ /, "") : `${weekdayOf(time)} ${dayOf(time)}`;
    if (groups.at(-1)?.text === text) groups.at(-1).span++;
    else groups.push({ text, span: 1 });
  }
  const label = (time) =>
    daily
      ? [h("span.weekday", null, weekdayOf(time)[0]), Number(time.slice(8, 10))]
      : h("span.upright", null, clockOf(time));
  return { groups, label };
}

function cellMark(job, cell) {
  if (!cell) return null;
  const took = cell.duration ? `, ${duration(cell.duration)}` : "";
  const states = cell.states ? `: ${tally(cell.states)}` : "";
  const several = cell.runs > 1 ? `; the worst of ${cell.runs} runs${states}` : "";
  const label = `${describeRun({ job, ...cell })}${took}${several}`;
  const href = slotAddress(job, cell);
  return mark(stateOf(cell) ?? "not_recorded", {
    label,
    href,
    "data-several": cell.runs > 1,
    "data-blank": !cell.state,
  });
}

export const gridTable = remembered(({ columns, rows }, chosen) => {
  const { groups, label } = labels(columns);
  const across = (tag, draw) =>
    columns.map((column, index) => {
      const time = column.logical_time;
      const props = { key: time, class: time === chosen && "chosen", scope: tag === "th" && "col" };
      return h(tag, props, draw(column, index));
    });
  const verdict = ({ logical_time, state }) =>
    mark(state, {
      label: `Pipeline, ${timeText(logical_time)}: ${stateName(state)}`,
      href: amended({ at: logical_time }),
      tabindex: logical_time === (chosen ?? columns.at(-1).logical_time) ? 0 : -1,
    });
  const head = h(
    "thead",
    null,
    h(
      "tr.groups",
      null,
      h("td"),
      groups.map(({ text, span }) =>
        h("th", { colspan: span, scope: "colgroup" }, h("span", null, text)),
      ),
    ),
    h(
      "tr",
      null,
      h("td.corner"),
      across("th", ({ logical_time }) => label(logical_time)),
    ),
  );
  const row = ({ job, group, members, paused, cells }) =>
    h(
      "tr",
      { key: job },
      h(
        "th",
        { scope: "row", title: job },
        jobLink(job),
        foldLink({ group, members }),
        paused && [" ", h("span.tag", null, "paused")],
      ),
      across("td", (_, index) => cellMark(job, cells[index])),
    );
  const body = h(
    "tbody",
    null,
    h("tr.verdicts", null, h("th", { scope: "row" }, "Whole pipeline"), across("td", verdict)),
    rows.map(row),
  );
  const table = h("table.grid", { onkeydown: moveByArrows }, head, body);
  return scrolling("Jobs by logical time", table, { "data-end": "right", class: "grid-box" });
});
