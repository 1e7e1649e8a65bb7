// Shortcuts, and arrow keys for grids whose hundreds of cells would be as many tab stops.

import { go } from "./router.js";
import { SECTIONS } from "./shell.js";

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

async function focusSearch() {
  const box = () => document.querySelector("input[type=search]");
  if (!box()) await go("/jobs");
  box()?.focus();
}

export function listenForShortcuts() {
  let previous = null;
  document.addEventListener("keydown", (event) => {
    if (event.target.closest("dialog")) return;
    const typing = event.target.matches("input, textarea, select");
    if (typing && event.key === "Escape" && !event.isComposing) {
      // A browser would empty a search box, and leave the focus in it.
      event.preventDefault();
      event.target.blur();
    }
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const section = previous === "g" && SECTIONS.find(([, , key]) => key === event.key);
    previous = event.key;
    if (section) {
      event.preventDefault();
      go(section[1]);
    } else if (event.key === "/") {
      event.preventDefault();
      focusSearch();
    }
  });
}

/** An `onkeydown` that moves along a row's links, or to the nearest link above or below. */
export function moveByArrows(event) {
  const link = event.target.closest("a");
  if (!(event.key in STEPS) || !link || event.altKey) return;
  event.preventDefault();
  const [down, across] = STEPS[event.key];
  const rows = [...event.currentTarget.querySelectorAll(":is(tr, li, .lane, .bars):has(a)")];
  const row = rows[rows.findIndex((candidate) => candidate.contains(link)) + down];
  const links = [...(row?.querySelectorAll("a") ?? [])];
  const left = (element) => element.getBoundingClientRect().left;
  const distance = (other) => Math.abs(left(other) - left(link));
  if (across) links[links.indexOf(link) + across]?.focus();
  else links.sort((a, b) => distance(a) - distance(b))[0]?.focus();
}
