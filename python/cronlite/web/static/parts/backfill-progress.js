import { h } from "../frame/dom.js";
import { number } from "./format.js";
import { badge, meter } from "./states.js";

export function backfillBadge({ state, repaired }) {
  return badge(repaired ? "repaired" : state);
}

export function backfillProgress({ total, done, succeeded, failed, skipped }) {
  const text = `${number(done)} of ${number(total)} done${failed ? `, ${number(failed)} failed` : ""}`;
  const parts = [
    ["success", succeeded / total],
    ["skipped", skipped / total],
    ["failed", failed / total],
  ];
  return h("div.progress", null, h("span.detail", null, text), meter("Progress", parts));
}
