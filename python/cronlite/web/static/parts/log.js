// An attempt's output: to scroll through, search, follow and link to.

import { request } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { notify } from "../frame/notices.js";
import { address } from "../frame/router.js";
import { redraw } from "../frame/screen.js";
import { isAtBottom } from "../frame/scroll.js";
import { size } from "./format.js";
import { icon } from "./icons.js";
import { card, empty } from "./layout.js";
import { logLine } from "./log-lines.js";
import { LogSearch, searchForm, searchResults } from "./log-search.js";
import { LogWindow } from "./log-window.js";

// How near to either end of the lines, in pixels, the reader comes before more are fetched.
const MARGIN = 1200;
const POSITIONS = 1000;

/** What one person has of one attempt's output: their place, their search and their chosen line. */
export class LogReader {
  search = null;
  chosen = null;
  fetching = false;

  constructor(runId, attempt) {
    this.runId = runId;
    this.log = new LogWindow(runId, attempt);
  }

  asks({ grep, regex }) {
    return this.search?.grep === grep && Boolean(this.search?.regex) === Boolean(regex);
  }

  find(query) {
    this.search = query.grep ? new LogSearch(this.log, query) : null;
    return this.search?.findMore();
  }

  /** Follows the address. The view does not wait for a search, which may be slow. */
  async load(query) {
    if (query !== this.query && !this.asks(query)) this.find(query);
    const chosen = /^\d{1,15}$/.test(query.byte) ? Number(query.byte) : null;
    const moved = chosen !== null && chosen !== this.chosen && chosen !== this.clicked;
    await (moved || !this.log.leaps ? this.log.leapTo(chosen) : this.log.catchUp());
    Object.assign(this, { query, chosen, clicked: null });
  }

  async leapTo(offset) {
    await this.log.leapTo(offset).catch((error) => notify(error.message, { refused: true }));
    redraw();
  }

  /** Notes the reader's place in the box, and fetches the lines that they are coming to. */
  async scrolled(box) {
    const { log } = this;
    log.following = isAtBottom(box) && (log.following || log.isAtEnd);
    const first = [...box.children].findIndex((row) => row.offsetTop >= box.scrollTop);
    log.top = log.lines[first]?.offset ?? log.start;
    const below = box.scrollHeight - box.clientHeight - box.scrollTop;
    const wantsEarlier = box.scrollTop < MARGIN && log.start > 0;
    const wantsLater = below < MARGIN && !log.isAtEnd && !log.following;
    if (!this.fetching && (wantsEarlier || wantsLater)) {
      this.fetching = true;
      try {
        await (wantsEarlier ? log.showEarlier() : log.showLater());
      } catch {
        return; // The next scroll tries again, and the page says if the agent is away.
      } finally {
        this.fetching = false;
      }
      redraw();
      if (box.isConnected) this.scrolled(box);
    }
  }
}

/** A plain link cannot carry the credential, so the file is fetched and then handed over. */
async function download({ runId, log }, job) {
  try {
    const path = address(`/api/v1${log.route}`, { attempt: log.attempt });
    const response = await request(path, { signal: new AbortController().signal });
    const link = document.createElement("a");
    const bytes = await response.blob();
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    link.download = `${job}-${runId}-${log.attempt}.log`;
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    notify(`Download: ${error.message}`, { refused: true });
  }
}

function lines(reader) {
  const { log, search, runId } = reader;
  const { grep, regex } = search ?? {};
  const link = address(`/runs/${runId}`, { attempt: log.attempt, grep, regex });
  const chosen = log.lineAt(reader.chosen);
  const onappear = (box) => {
    const row = box.children[log.lines.indexOf(log.lineAt(log.place))];
    box.scrollTop = row ? row.offsetTop - box.clientHeight / 3 : box.scrollHeight;
    reader.scrolled(box);
  };
  // A line that is clicked is in view already, and must not move.
  const onclick = ({ target }) => {
    if (target.href) reader.clicked = Number(new URL(target.href).searchParams.get("byte"));
  };
  const props = {
    key: `${log.attempt} ${log.leaps}`,
    tabindex: 0,
    role: "group",
    "aria-label": "Output",
    "data-end": log.following && "bottom",
    "data-arrival": reader.chosen !== null,
    "--digits": String(log.lines.at(-1).number).length,
    onscroll: (event) => reader.scrolled(event.currentTarget),
    onscrollend: redraw,
    onappear,
    onclick,
  };
  const row = (line) => logLine(line, link, search?.wanted, line === chosen);
  return h("div.output.log", props, log.lines.map(row));
}

/** The box scrolls through the lines that are here. This reaches all the others. */
function position(reader) {
  const { log } = reader;
  const leap = (text, offset) =>
    h("button.button", { type: "button", onclick: () => reader.leapTo(offset) }, text);
  const onchange = ({ target: { valueAsNumber: place } }) =>
    reader.leapTo(place < POSITIONS ? Math.floor((log.size * place) / POSITIONS) : null);
  const slider = h("input", {
    type: "range",
    max: POSITIONS,
    "aria-label": "Place in the output",
    ".value": log.following ? POSITIONS : Math.floor((POSITIONS * log.top) / log.size),
    onchange,
  });
  return h(
    "div.log-place",
    null,
    leap("Start", 0),
    slider,
    leap(log.live ? "Follow" : "End", null),
  );
}

/** `caveat` says that this is not the output that the reader might take it for. */
export function logCard(reader, job, caveat) {
  const { log, search } = reader;
  const save = { type: "button", onclick: () => download(reader, job) };
  const aside = [
    log.live && h("span.pulse", null, log.following ? "Following" : "Still running"),
    log.size > 0 && [
      h("span", null, size(log.size)),
      h("button.button", save, icon("download"), "Download"),
    ],
  ];
  const hasLines = log.lines.length > 0;
  const isLong = log.start > 0 || !log.isAtEnd || log.lines.length > 20;
  const pruned = "The log file was pruned. This is the end of it, which the record keeps.";
  return card(
    `Output of attempt ${log.attempt}`,
    { key: "log", aside, footer: isLong && position(reader) },
    caveat && h("p.caveat", null, caveat),
    log.pruned && h("p.caveat", null, pruned),
    (hasLines || isLong || search) && searchForm(reader),
    search && searchResults(reader),
    hasLines ? lines(reader) : empty(log.live ? "No output yet" : "It wrote nothing"),
  );
}
