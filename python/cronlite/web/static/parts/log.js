// An attempt's output, read by byte offset as it grows.

import { request } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { notify } from "../frame/notices.js";
import { address } from "../frame/router.js";
import { size } from "./format.js";
import { icon } from "./icons.js";
import { card, empty } from "./layout.js";
import { plainOutput } from "./terminal.js";

// The page holds only the end of a long log, and drops the older half when it has twice this.
const WINDOW = 64 * 1024;

export class Log {
  text = "";
  size = 0;
  cut = false;
  pruned = false;
  live = true;
  #raw = "";
  #offset = null;
  #decoder = new TextDecoder();
  #reading = Promise.resolve();

  constructor(runId, attempt) {
    this.runId = runId;
    this.attempt = attempt;
  }

  fetch(query) {
    return request(address(`/api/v1/runs/${this.runId}/log`, { attempt: this.attempt, ...query }));
  }

  /** Reads what has been added. Reads take turns, so that none is appended twice. */
  catchUp() {
    this.#reading = this.#reading.catch(() => null).then(() => this.live && this.#read());
    return this.#reading;
  }

  async #read() {
    const fresh = this.#offset === null;
    const response = await this.fetch({ offset: this.#offset ?? -WINDOW, limit: WINDOW });
    const bytes = await response.arrayBuffer();
    const header = (name) => JSON.parse(response.headers.get(`Cronlite-${name}`));
    const start = header("Offset");
    const end = header("Next");
    if (!fresh && (start !== this.#offset || end < header("Size"))) {
      // It grew by more than the window, or was cut down to its cap: take its end afresh.
      this.#offset = null;
      return this.#read();
    }
    if (fresh) {
      this.#raw = "";
      this.#decoder = new TextDecoder();
      this.cut = false;
    }
    this.#offset = end;
    this.size = header("Size");
    this.live = header("Live") || end < this.size;
    this.pruned = header("Pruned");
    this.#raw += this.#decoder.decode(bytes, { stream: this.live });
    if ((fresh && start > 0) || this.#raw.length > 2 * WINDOW) {
      this.#raw = this.#raw.slice(-WINDOW).replace(/^[^\n]{0,1000}\n/, "");
      this.cut = true;
    }
    if (fresh || bytes.byteLength) this.text = plainOutput(this.#raw);
  }
}

/** A plain link cannot carry the credential, so the file is fetched and then handed over. */
async function download(log, job) {
  try {
    const bytes = await (await log.fetch({})).arrayBuffer();
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    link.download = `${job}-${log.runId}-${log.attempt}.log`;
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    notify(`Download: ${error.message}`, { refused: true });
  }
}

export function logCard(log, job) {
  const aside = [
    log.live && h("span.pulse", null, "Following"),
    log.size > 0 && [
      h("span", null, size(log.size)),
      h(
        "button.button",
        { type: "button", onclick: () => download(log, job) },
        icon("download"),
        "Download",
      ),
    ],
  ];
  const footer = log.pruned
    ? "The log file was pruned. This is the end of it, which the record keeps."
    : log.cut && "This is the end of the output. Download it to read the rest.";
  const props = {
    key: log.attempt,
    tabindex: 0,
    role: "group",
    "aria-label": "Output",
    "data-end": "bottom",
  };
  return card(
    `Output of attempt ${log.attempt}`,
    { key: "log", aside, footer },
    log.text
      ? h("pre.output.log", props, log.text)
      : empty(log.live ? "No output yet" : "It wrote nothing"),
  );
}
