// Output as a terminal would have left it, but as plain text.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are what it removes

const CONTROL =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\0-\x08\x0b\x0c\x0e-\x1f]/g;

/** Drops colour codes, and of a line that a progress bar rewrote keeps the last form. */
export function plainOutput(text) {
  const lines = text.replace(CONTROL, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
