// Keeps the reader's place while rows come and go above it and logs grow below it.

const NEAR_THE_END = 4;

function isAtEnd(box) {
  const rest =
    box.dataset.end === "bottom"
      ? box.scrollHeight - box.clientHeight - box.scrollTop
      : box.scrollWidth - box.clientWidth - box.scrollLeft;
  return rest <= NEAR_THE_END;
}

function top(element) {
  return element.getBoundingClientRect().top;
}

/** The rows in view. Browsers' own scroll anchoring does not look inside a table that scrolls. */
function landmarks() {
  if (scrollY === 0) return [];
  const rows = [...document.querySelectorAll("main :is(.card, tr, li, .lane):not(.capped *)")];
  return rows.map((row) => [row, top(row)]).filter(([, at]) => at >= 0 && at < innerHeight);
}

/** A graph that is larger than its box opens at the job that matters most. */
function centre(box) {
  const node = [".is-failed", "[aria-current]", ""]
    .map((kind) => box.querySelector(`.node${kind}`))
    .find(Boolean);
  box.scrollTo(node.offsetLeft - box.clientWidth / 3, node.offsetTop - box.clientHeight / 2);
}

export function keepingPlace(change) {
  // Logs and grids open at their newest end, and stay there unless the reader has scrolled away.
  const boxes = () => [...document.querySelectorAll("[data-end]")];
  const left = boxes().filter((box) => !isAtEnd(box));
  const before = landmarks();
  const hadGraph = document.querySelector(".canvas");
  change();
  const graph = document.querySelector(".canvas");
  if (graph && graph !== hadGraph) centre(graph);
  for (const box of boxes().filter((one) => !left.includes(one) && !isAtEnd(one))) {
    if (box.dataset.end === "bottom") box.scrollTop = box.scrollHeight;
    else box.scrollLeft = box.scrollWidth;
  }
  const [row, was] = before.find(([one]) => one.isConnected) ?? [];
  if (row && top(row) !== was) scrollBy(0, top(row) - was);
}
