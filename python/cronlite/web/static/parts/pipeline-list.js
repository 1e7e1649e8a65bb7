import { h } from "../frame/dom.js";
import { moveByArrows } from "../frame/keyboard.js";
import { address } from "../frame/router.js";
import { count, timeText } from "./format.js";
import { badge, mark, stateName } from "./states.js";

/** Pipelines with their latest verdicts, each leading to the grid at that logical time. */
export function pipelineList(pipelines) {
  const item = ({ name, size, jobs, state, owing, recent }) => {
    const verdict = ({ logical_time, state: then }) =>
      mark(then, {
        key: logical_time,
        label: `${name}, ${timeText(logical_time)}: ${stateName(then)}`,
        href: address(`/pipelines/${name}`, { at: logical_time }),
      });
    const members = `: ${jobs.join(", ")}${size > jobs.length ? ", …" : ""}`;
    return h(
      "li.pipeline",
      { key: name },
      h(
        "div.grows",
        null,
        h("a.name", { href: `/pipelines/${name}` }, name),
        state !== "failed" && owing.length > 0 && [" ", h("span.tag.owing", null, "has owed work")],
        h("span.detail.one-line", null, count(size, "job"), h("span.members", null, members)),
      ),
      h("span.strip", null, recent.map(verdict)),
      h("span.latest", null, state && badge(state)),
    );
  };
  return h("ul.rows", { onkeydown: moveByArrows }, pipelines.map(item));
}
