// Loads the view that the address names, draws it inside the shell, and keeps it current.
//
// A view is `{ section, title(context, data), load(context), draw(data, context) }`, and may have
// `follow(data, context)`. Its context holds the address's `params` and `query`, and `kept`, an
// object that lasts until the path changes.

import { problemPage, problemTitle, signedOutPage } from "../parts/problems.js";
import { hasCredential, noAnswer, PATIENCE, Refusal, unanswered } from "./agent.js";
import { patch } from "./dom.js";
import { connection, lookAgain, now } from "./live.js";
import { currentQuery, match } from "./router.js";
import { keepingPlace } from "./scroll.js";
import { learnSession } from "./session.js";
import { shell } from "./shell.js";

const views = {};

let routes = {};
let wanted = null;
let shown = null;
let loads = 0;
let following = false;

export const login = { problem: null };

export function setRoutes(all) {
  routes = all;
}

async function fetchView(name) {
  const stalled = new Promise((_, reject) => setTimeout(reject, PATIENCE, noAnswer()));
  return (await Promise.race([import(`../views/${name}.js`).catch(unanswered), stalled])).default;
}

async function importView(name) {
  views[name] ??= await fetchView(name);
  return views[name];
}

/** The first view needs few of the files. Once it shows, the rest are fetched ahead of need. */
export function importAllViews() {
  return Promise.allSettled(Object.values(routes).map(importView));
}

export function isLoggedIn() {
  return hasCredential() && shown?.error?.status !== 401;
}

/** Shows the view for the present address. The last one stays until this one has its data. */
export async function visit({ typed = false } = {}) {
  const { name, params } = match(routes) ?? {};
  const path = location.pathname;
  const kept = path === wanted?.path ? wanted.context.kept : {};
  const context = { params, query: currentQuery(), kept };
  wanted = { name, path, context, typed, scroll: history.state?.scroll ?? 0 };
  document.body.classList.add("loading");
  await refresh();
}

/** Loads the view again, and says whether the agent answered. */
export async function refresh() {
  const target = wanted;
  const load = ++loads;
  const outcome = await fetchFor(target);
  if (target !== wanted || load < shown?.load) return true;
  const previous = shown;
  const lost = outcome.error?.status === 0;
  // While the agent is away, what it last said is more use than an error.
  const keep = lost && previous?.context === target.context;
  if (lost !== connection.lost) lookAgain();
  connection.lost = lost;
  if (!lost) connection.heardAt = now();
  shown = keep ? previous : { ...target, ...outcome, load };
  redraw();
  document.body.classList.remove("loading");
  if (previous?.path !== target.path) arrive(previous === null);
  else if (previous.context !== target.context && !target.typed) {
    // A link or the back button changed the query, so the fields must follow it.
    for (const form of document.forms) form.reset();
    if (previous.context.query.cursor !== target.context.query.cursor) scrollTo(0, shown.scroll);
  }
  return !lost;
}

async function fetchFor({ name, context }) {
  if (!hasCredential()) return { error: new Refusal(401, { detail: "Not logged in." }) };
  let view;
  try {
    if (!name) {
      await learnSession();
      throw new Refusal(404, { detail: "No view has this address.", mistyped: true });
    }
    view = await importView(name);
    const [data] = await Promise.all([view.load(context), learnSession()]);
    return { view, data };
  } catch (error) {
    if (!(error instanceof Refusal)) reportError(error);
    return { view, error };
  }
}

function arrive(first) {
  scrollTo(0, shown.scroll);
  // A link to a line of a log leads past all that is above the log.
  if (!shown.scroll) document.querySelector("[data-arrival]")?.scrollIntoView({ block: "center" });
  const start = document.querySelector("[autofocus]") ?? (!first && document.querySelector("h1"));
  if (start) start.focus({ preventScroll: true });
  performance.mark("view shown");
}

export function redraw() {
  if (!shown) return;
  const { view, path, context, data, error } = shown;
  const app = document.getElementById("app");
  if (error?.status === 401) {
    document.title = "Log in · cronlite";
    patch(app, signedOutPage(login.problem));
    return;
  }
  const title = error ? problemTitle(error) : view.title(context, data);
  document.title = `${title} · cronlite`;
  const content = error ? problemPage(error) : view.draw(data, context);
  keepingPlace(() => patch(app, shell(view?.section, path, content)));
}

/** Once a second: moves the clocks on, and lets a view fetch what no commit announces. */
export async function tick() {
  if (document.hidden || !shown?.data) return;
  redraw();
  if (following || connection.lost || !shown.view.follow) return;
  following = true;
  await shown.view.follow(shown.data, shown.context).catch(() => null);
  following = false;
  redraw();
}
