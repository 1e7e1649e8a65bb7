// Hears of changes by a long poll, and keeps the agent's time, since the browser's may be off.

import { PATIENCE, requestJson } from "./agent.js";
import { address } from "./router.js";

const SHORTEST_REST = 400;
const LONGEST_REST = 5000;
const REST_WHEN_LOST = 2000;
const REST_WHEN_HIDDEN = 60_000;
const LONGEST_QUIET = 20_000;

let clockOffset = 0;
let wake = new AbortController();

/** `heardAt` is the agent's time when the view was last known to be current. */
export const connection = { lost: false, heardAt: null };

/** The agent's time, in milliseconds. */
export function now() {
  return Date.now() + clockOffset;
}

/** Ends the present poll or rest, so that the watch looks again at once. */
export function lookAgain() {
  wake.abort();
}

function rest(milliseconds) {
  return new Promise((resolve) => {
    wake.signal.onabort = resolve;
    setTimeout(resolve, wake.signal.aborted ? 0 : milliseconds);
  });
}

/** Calls `refresh` after each change, for as long as the page is open. */
export async function watch({ refresh, redraw, isLoggedIn }) {
  document.addEventListener("visibilitychange", lookAgain);
  let version = null;
  let refreshedAt = performance.now();
  for (;;) {
    wake = new AbortController();
    if (!isLoggedIn()) {
      await rest(REST_WHEN_HIDDEN);
      continue;
    }
    try {
      // A browser has six connections for all tabs, so a hidden tab must not hold one.
      const after = document.hidden || connection.lost ? null : version;
      const signal = AbortSignal.any([wake.signal, AbortSignal.timeout(PATIENCE)]);
      const answer = await requestJson(address("/web/changes", { after }), { signal });
      clockOffset = answer.now * 1000 - Date.now();
      if (document.hidden) {
        await rest(REST_WHEN_HIDDEN);
        continue;
      }
      // The first answer may be newer than what was just loaded, but that is to be painted first.
      if (version === null) await rest(SHORTEST_REST);
      const began = performance.now();
      if (answer.version !== after || began - refreshedAt > LONGEST_QUIET) {
        // Only a view that has loaded says that the connection is back.
        version = (await refresh()) ? answer.version : null;
        refreshedAt = performance.now();
      } else {
        connection.heardAt = now();
      }
      // However busy the agent, an open page asks for a small share of its time.
      const share = Math.min(LONGEST_REST, 5 * (performance.now() - began));
      await rest(Math.max(connection.lost ? REST_WHEN_LOST : SHORTEST_REST, share));
    } catch (error) {
      if (wake.signal.aborted) continue;
      if (error.status === 0) {
        connection.lost = true;
        redraw();
      } else {
        await refresh();
      }
      await rest(REST_WHEN_LOST);
    }
  }
}
