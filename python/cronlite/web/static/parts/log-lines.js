// A log's lines in their colours, each with a link to itself.

import { h } from "../frame/dom.js";

const EFFECTS = ["bold", "dim", "italic", "underline", "inverse"];
const drawn = new WeakMap();

/** `text`, with each place that holds `wanted` marked, whatever its case. */
export function highlighted(text, wanted) {
  if (!wanted) return text;
  const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((piece, index) => (index % 2 ? h("mark", null, piece) : piece));
}

function colour(value) {
  return typeof value === "number" ? `var(--ansi-${value})` : value;
}

function part({ text, ...style }, wanted) {
  const content = highlighted(text, wanted);
  if (!Object.keys(style).length) return content;
  // Black is for text on a colour, and could not be read on the log's own background.
  const onLight = style.color === 0 && Boolean(style.background);
  const ink = style.color === 0 && !onLight ? 8 : style.color;
  const props = {
    class: [...EFFECTS.filter((effect) => style[effect]), ...(onLight ? ["on-light"] : [])].join(
      " ",
    ),
    "--ink": colour(ink) ?? "",
    "--paper": colour(style.background) ?? "",
  };
  return h("span", props, content);
}

/** `link` is the log's address. A line is drawn again only if something about it has changed. */
export function logLine(line, link, wanted, isChosen) {
  const looks = `${isChosen} ${link} ${wanted}`;
  if (drawn.get(line)?.looks !== looks) {
    const number = h("a", {
      href: `${link}&byte=${line.offset}`,
      tabindex: -1,
      "aria-label": `Link to line ${line.number}`,
      "data-number": line.kind === "line" ? line.number : "",
    });
    const text = h(
      "code",
      null,
      line.parts.map((one) => part(one, wanted)),
    );
    const props = { key: line.offset, class: line.kind, "aria-current": isChosen };
    drawn.set(line, { looks, row: h("div.log-row", props, number, text) });
  }
  return drawn.get(line).row;
}
