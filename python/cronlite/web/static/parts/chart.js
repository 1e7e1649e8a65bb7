// A bar for each finished run of a job, by one measure.

import { h, remembered } from "../frame/dom.js";
import { moveByArrows } from "../frame/keyboard.js";
import { duration, moment, size, timeText } from "./format.js";
import { empty } from "./layout.js";
import { look, runAddress, stateName } from "./states.js";

const MOST_LINES = 4;
const MOST_WITH_GAPS = 100;

/** By the key of a run's point: its name, its words, and the units that make round numbers. */
export const MEASURES = {
  duration: ["Duration", duration, [3600, 60, 1, 0.001]],
  lateness: ["Lateness", duration, [3600, 60, 1, 0.001]],
  cpu_time: ["CPU", duration, [3600, 60, 1, 0.001]],
  peak_memory: ["Memory", size, [1024 ** 3, 1024 ** 2, 1024, 1]],
};

function roundStep(highest, units) {
  const least = highest / MOST_LINES;
  const unit = units.find((one) => one / 2 < least) ?? units.at(-1);
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least / unit)));
  return unit * power * [1, 2, 5, 10].find((factor) => factor * power * unit >= least);
}

export const chart = remembered((stats, measure) => {
  const [name, words, units] = MEASURES[measure];
  const points = stats.series.filter((point) => point[measure] !== null);
  if (!points.length) return empty("Nothing to chart yet", "Runs appear here as they finish.");
  const highest = Math.max(...points.map((point) => point[measure]));
  const step = roundStep(highest, units);
  const lines = Math.max(1, Math.ceil(highest / step));
  const height = (value) => (value / (lines * step)).toFixed(4);
  const median = stats[measure]?.p50;
  const bar = (point, index) => {
    const label = `${timeText(point.logical_time)}: ${stateName(point.state)}, ${words(point[measure])}`;
    return h("a", {
      key: point.run_id,
      class: look(point.state),
      href: runAddress(point.run_id),
      tabindex: index === points.length - 1 ? 0 : -1,
      title: label,
      "aria-label": label,
      "--level": height(point[measure]),
    });
  };
  const level = (_, index) =>
    h(
      "div.level",
      { "--level": height(index * step) },
      h("span", null, index ? words(index * step) : "0"),
    );
  return h(
    "div.chart",
    { role: "group", "aria-label": `${name} of each run`, onkeydown: moveByArrows },
    h(
      "div.plot",
      null,
      Array.from({ length: lines + 1 }, level),
      h("div.bars", { class: points.length > MOST_WITH_GAPS && "dense" }, points.map(bar)),
      median > 0 && h("div.median", { "--level": Math.min(1, height(median)) }),
    ),
    h(
      "div.axis",
      null,
      moment(points[0].logical_time),
      median > 0 && h("span.median-key", null, `median ${words(median)}`),
      moment(points.at(-1).logical_time),
    ),
  );
});
