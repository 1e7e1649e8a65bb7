// The stretch of an attempt's output that the page holds. It moves as the reader scrolls, so a log
// of any size costs the same.

import { get } from "../frame/agent.js";

const STEP = 250;
const MOST_LINES = 1000;

export class LogWindow {
  lines = [];
  start = 0;
  end = 0;
  size = 0;
  live = true;
  pruned = false;
  /** Whether the reader is at the end of the output, and so wants to stay there as it grows. */
  following = false;
  /** Counts the leaps to another place, after each of which the lines are shown afresh. */
  leaps = 0;
  /** The offset that the last leap was to, or null for the end. */
  place = null;
  /** The offset of the first line in view. */
  top = 0;
  #turn = Promise.resolve();

  constructor(runId, attempt) {
    this.route = `/runs/${runId}/log`;
    this.attempt = attempt;
  }

  get isAtEnd() {
    return this.end >= this.size;
  }

  /** The line that holds a byte, if it is here. */
  lineAt(offset) {
    if (offset === null || (offset >= this.end && !this.isAtEnd)) return undefined;
    return this.lines.findLast((line) => line.offset <= offset);
  }

  /** Goes to the line that holds `offset`, or with null to the end. */
  leapTo(offset) {
    return this.#inTurn(async () => {
      await this.#replace(offset);
      this.following = offset === null;
      this.place = offset;
      this.top = offset ?? this.size;
      this.leaps += 1;
    });
  }

  showEarlier() {
    return this.#inTurn(async () => {
      if (this.start === 0) return;
      const { lines, start } = await this.#fetch(this.lines[0], { before: STEP, after: 1 });
      const rest = this.lines.filter((line) => line.offset > lines.at(-1)?.offset);
      const all = [...lines, ...rest];
      this.start = start;
      this.end = all[MOST_LINES]?.offset ?? this.end;
      this.lines = all.slice(0, MOST_LINES);
    });
  }

  showLater() {
    return this.#inTurn(() => this.#extend());
  }

  /** Learns what a running attempt has added, and drops no line that the reader may be looking at. */
  catchUp() {
    return this.#inTurn(async () => {
      if (!this.live) return;
      if (this.following || (this.isAtEnd && this.lines.length + STEP <= MOST_LINES)) {
        await this.#extend();
        if (this.following && !this.isAtEnd) await this.#replace(null);
      } else {
        await this.#fetch(this.lines[0], { before: 0, after: 0 });
      }
    });
  }

  async #replace(offset) {
    const { lines, start, end } = await this.#fetch({ offset }, { before: STEP, after: STEP });
    Object.assign(this, { lines, start, end });
  }

  /** The last line is read again, as it may have grown or been rewritten. */
  async #extend() {
    const from = this.lines.at(-1) ?? { offset: 0 };
    const { lines, start, end } = await this.#fetch(from, { before: 0, after: STEP });
    this.lines = [...this.lines.filter((line) => line.offset < start), ...lines].slice(-MOST_LINES);
    this.start = this.lines[0]?.offset ?? 0;
    this.end = end;
  }

  async #fetch({ offset, number } = {}, counts) {
    const query = { attempt: this.attempt, offset, number, ...counts };
    const answer = await get(`${this.route}/lines`, query);
    Object.assign(this, { size: answer.size, live: answer.live, pruned: answer.pruned });
    return answer;
  }

  #inTurn(work) {
    this.#turn = this.#turn.catch(() => null).then(work);
    return this.#turn;
  }
}
