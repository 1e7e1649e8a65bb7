// What surrounds every view: the navigation, the state of the connection, the theme.

import { icon } from "../parts/icons.js";
import { logOut } from "./agent.js";
import { h } from "./dom.js";
import { connection } from "./live.js";
import { go } from "./router.js";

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
  await logOut().catch(() => null);
  go("/");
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
        h("span.pulse", { class: connection.lost && "lost" }, connection.lost ? "Offline" : "Live"),
        tool("theme", "Switch between light and dark", switchTheme),
        tool("leave", "Log out", leave),
      ),
    ),
    h("main", { id: "content", key: path }, connection.lost && lostBanner(), content),
  );
}

function lostBanner() {
  return h(
    "p.banner.bad",
    { role: "alert", key: "lost" },
    h("strong", null, "The agent does not answer, so this may be out of date. "),
    "Check that it runs and that your SSH tunnel is up. After a restart, run ",
    h("code", null, "cronlite ui"),
    " for a new link.",
  );
}
