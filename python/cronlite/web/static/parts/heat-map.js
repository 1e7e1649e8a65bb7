// How many runs start in each hour of the days ahead.

import { h, remembered } from "../frame/dom.js";
import { moveByArrows } from "../frame/keyboard.js";
import { amended } from "../frame/router.js";
import { count, dayOf, timeText, weekdayOf } from "./format.js";
import { scrolling } from "./layout.js";

const SHADES = 5;
const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });

export const heatMap = remembered(({ hours }, chosen) => {
  // An hour that the clocks repeat holds two entries, and one that they skip, none.
  const days = new Map();
  for (const hour of hours) {
    const date = hour.start.slice(0, 10);
    if (!days.has(date))
      days.set(
        date,
        HOURS.map(() => []),
      );
    days.get(date)[Number(hour.start.slice(11, 13))].push(hour);
  }
  // The first and last hour are partial, so they would only stretch the scale.
  const counts = hours
    .slice(1, -1)
    .map((hour) => hour.count)
    .filter(Boolean);
  const [least, most] = [Math.min(...counts), Math.max(...counts)];
  const shade = (amount) =>
    Math.min(SHADES, 1 + Math.floor((Math.max(0, amount - least) / (most - least || 1)) * SHADES));
  const entry = ({ start, count: amount }) => {
    const label = `${count(amount, "run")} in the hour from ${timeText(start)}`;
    if (!amount) return h("span.heat", { title: label });
    const props = {
      class: `shade-${shade(amount)}`,
      href: amended({ hour: start }),
      tabindex: start === (chosen ?? hours.find((hour) => hour.count).start) ? 0 : -1,
      title: label,
      "aria-current": start === chosen,
    };
    return h("a.heat", props, amount < 1000 ? amount : SHORT.format(amount));
  };
  const row = ([date, cells]) =>
    h(
      "tr",
      { key: date },
      h("th", { scope: "row" }, `${weekdayOf(date)} ${dayOf(date)}`),
      cells.map((entries) => h("td", null, entries.map(entry))),
    );
  const head = h(
    "tr",
    null,
    h("td"),
    HOURS.map((hour) => h("th", { scope: "col" }, String(hour).padStart(2, "0"))),
  );
  return scrolling(
    "Runs by day and hour",
    h(
      "table.heat-map",
      { onkeydown: moveByArrows },
      h("thead", null, head),
      h("tbody", null, [...days].map(row)),
    ),
  );
});
