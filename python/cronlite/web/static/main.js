import { logIn } from "./frame/agent.js";
import { listenForShortcuts } from "./frame/keyboard.js";
import { lookAgain, watch } from "./frame/live.js";
import { interceptLinks, onNavigate } from "./frame/router.js";
import { isLoggedIn, login, refresh, setRoutes, tick, visit } from "./frame/screen.js";
import { applyTheme } from "./frame/shell.js";
import backfill from "./views/backfill.js";
import backfillForm from "./views/backfill-form.js";
import backfills from "./views/backfills.js";
import explain from "./views/explain.js";
import job from "./views/job.js";
import jobs from "./views/jobs.js";
import overview from "./views/overview.js";
import past from "./views/past.js";
import pipeline from "./views/pipeline.js";
import pipelines from "./views/pipelines.js";
import run from "./views/run.js";
import runs from "./views/runs.js";
import timeline from "./views/timeline.js";
import upcoming from "./views/upcoming.js";

setRoutes({
  "/": overview,
  "/past": past,
  "/pipelines": pipelines,
  "/pipelines/:name": pipeline,
  "/jobs": jobs,
  "/jobs/:name": job,
  "/jobs/:name/backfill": backfillForm,
  "/runs": runs,
  "/runs/:id": run,
  "/timeline": timeline,
  "/upcoming": upcoming,
  "/backfills": backfills,
  "/backfills/:id": backfill,
  "/explain": explain,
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

async function keepTicking() {
  await tick();
  setTimeout(keepTicking, 1000);
}

interceptLinks();
listenForShortcuts();
onNavigate(visit);
// A link pasted into this tab, and a login or logout in another.
addEventListener("hashchange", enter);
addEventListener("storage", enter);
await enter();
watch(refresh, isLoggedIn);
keepTicking();
