// What surrounds every view: the navigation, the state of the connection, the theme.

import { duration } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { logOut } from "./agent.js";
import { h } from "./dom.js";
import { connection, now } from "./live.js";
import { notify } from "./notices.js";
import { go } from "./router.js";
import { session } from "./session.js";

const THEME = "cronlite.theme";

/** Name, address, and the key that goes there after `g`. */
export const SECTIONS = [
  ["Overview", "/", "o"],
  ["Pipelines", "/pipelines", "p"],
  ["Jobs", "/jobs", "j"],
  ["Runs", "/runs", "r"],
  ["Timeline", "/timeline", "t"],
  ["Upcoming", "/upcoming", "u"],
  ["Backfills", "/backfills", "b"],
  ["Explain", "/explain", "e"],
];

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

/** Switches between the system's theme and its opposite. */
function switchTheme() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const system = systemIsDark ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

async function leave() {
  notify("Logging out…", { topic: "logout" });
  try {
    await logOut();
    notify("Logged out.", { topic: "logout" });
    go("/");
  } catch (error) {
    const advice = "Try again once it is back, or end every login by restarting it.";
    notify(`You are still logged in. ${error.message} ${advice}`, {
      topic: "logout",
      refused: true,
    });
  }
}

function skipToContent(event) {
  event.preventDefault();
  document.querySelector("h1").focus();
}

export function brand() {
  return h("a.brand", { href: "/" }, h("span.logo", null, icon("logo")), "cronlite");
}

export function shell(section, path, content) {
  const tool = (name, label, onclick) =>
    h("button.tool", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
  return h(
    "div.shell",
    null,
    h(
      "header.side",
      null,
      h("a.skip", { href: "#content", onclick: skipToContent }, "Skip to content"),
      brand(),
      h(
        "nav",
        { "aria-label": "Main" },
        SECTIONS.map(([name, href, key]) =>
          h(
            "a",
            { href, "aria-current": name === section && "page", title: `Shortcut: g, ${key}` },
            icon(name.toLowerCase()),
            name,
          ),
        ),
      ),
      h(
        "div.tools",
        null,
        pulse(),
        tool("theme", "Switch between light and dark", switchTheme),
        tool("leave", "Log out", leave),
      ),
    ),
    h("main", { id: "content", key: path }, warning(), content),
  );
}

function pulse() {
  if (connection.lost) return h("span.pulse.lost", null, "Offline");
  if (session.fires_schedules && !session.problems.length) return h("span.pulse", null, "Live");
  return h("span.pulse.lost", null, session.fires_schedules ? "Unhealthy" : "Idle");
}

/** Why no view can be taken at its word. It stays in sight wherever the page is scrolled. */
function warning() {
  const say = (key, lead, ...more) =>
    h("p.banner.bad.pinned", { role: "alert", key }, h("strong", null, lead), " ", more);
  if (connection.lost) {
    const age = duration(Math.ceil((now() - connection.heardAt) / 1000));
    return say(
      "lost",
      "Offline. The agent does not answer.",
      connection.heardAt && ["This view is ", h("span", { "aria-live": "off" }, age), " old. "],
      "Check that it runs and that your SSH tunnel is up. If it has restarted, ",
      [h("code", null, "cronlite ui"), " gives a new link."],
    );
  }
  if (!session.fires_schedules) {
    return say("idle", "No agent is scheduling, so no job starts by itself.", [
      "Start one with ",
      h("code", null, session.start_command),
      ".",
    ]);
  }
  const problems = session.problems.join("; ");
  return problems && say("unhealthy", "The agent is unhealthy:", `${problems}.`);
}
