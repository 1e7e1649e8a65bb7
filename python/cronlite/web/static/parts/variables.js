// The variables that the owner may give a trigger, a rerun or a backfill.

import { h } from "../frame/dom.js";

export function variablesField(props, text) {
  const plain = { name: "env", rows: 4, spellcheck: "false", autocapitalize: "off" };
  return h(
    "label.field",
    null,
    h("span", null, "Variables, one NAME=value on each line"),
    h("textarea", { ...plain, ...props }, text),
  );
}

export function variablesText(variables) {
  return Object.entries(variables)
    .map(([name, value]) => `${name}=${value}`)
    .join("\n");
}

/** Throws a `RangeError` that says which line is no variable. */
export function variablesIn(text = "") {
  const pair = (line) => {
    const [, name, value] = line.match(/^\s*([^=\s]+)=(.*)$/) ?? [];
    if (!name) throw new RangeError(`Variables: write “${line}” as NAME=value.`);
    return [name, value];
  };
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  return lines.length ? Object.fromEntries(lines.map(pair)) : undefined;
}
