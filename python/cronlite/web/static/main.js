import { logIn } from "./frame/agent.js";
import { listenForShortcuts } from "./frame/keyboard.js";
import { lookAgain, watch } from "./frame/live.js";
import { interceptLinks, onNavigate } from "./frame/router.js";
import {
  importAllViews,
  isLoggedIn,
  login,
  redraw,
  refresh,
  setRoutes,
  tick,
  visit,
} from "./frame/screen.js";
import { applyTheme } from "./frame/shell.js";

// Each address, and its module in views/.
setRoutes({
  "/": "overview",
  "/past": "past",
  "/pipelines": "pipelines",
  "/pipelines/:name": "pipeline",
  "/jobs": "jobs",
  "/jobs/:name": "job",
  "/jobs/:selection/backfill": "backfill-form",
  "/runs": "runs",
  "/runs/:id": "run",
  "/timeline": "timeline",
  "/upcoming": "upcoming",
  "/backfills": "backfills",
  "/backfills/:id": "backfill",
  "/explain": "explain",
});

/** A link's code is in the fragment, which browsers send to no server and in no referrer. */
async function useLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    await logIn(code);
    login.problem = null;
  } catch (error) {
    login.problem = error.message;
  }
}

async function enter() {
  applyTheme();
  await useLink();
  await visit();
  lookAgain();
}

interceptLinks();
listenForShortcuts();
onNavigate(visit);
// A link pasted into this tab, and a login or logout in another.
addEventListener("hashchange", enter);
addEventListener("storage", enter);
await enter();
watch({ refresh, redraw, isLoggedIn });
setInterval(tick, 1000);
setTimeout(importAllViews, 1000);
