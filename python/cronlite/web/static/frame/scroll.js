// Keeps the reader's place while rows come and go above it and logs grow below it.

const NEAR_THE_END = 4;

export function isAtBottom(box) {
  return box.scrollHeight - box.clientHeight - box.scrollTop <= NEAR_THE_END;
}

function isAtEnd(box) {
  if (box.dataset.end === "bottom") return isAtBottom(box);
  return box.scrollWidth - box.clientWidth - box.scrollLeft <= NEAR_THE_END;
}

/** Notes the first row in view in a log's box, and gives the function that brings it back. */
function holdRows() {
  const box = document.querySelector(".log");
  const row = box && [...box.children].find((one) => one.offsetTop >= box.scrollTop);
  const [rowWas, boxWas] = [row?.offsetTop, box?.scrollTop];
  return () => {
    const shown = document.querySelector(".log");
    if (shown !== box) shown?.onappear(shown);
    else if (row?.isConnected && row.offsetTop !== rowWas) {
      box.scrollTop = boxWas + row.offsetTop - rowWas;
    }
  };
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

export function keepingPlace(change) {
  // Logs and grids open at their newest end, and stay there unless the reader has scrolled away.
  const boxes = () => [...document.querySelectorAll("[data-end]")];
  const left = boxes().filter((box) => !isAtEnd(box));
  const restoreRows = holdRows();
  const before = landmarks();
  const hadGraph = document.querySelector(".canvas");
  change();
  restoreRows();
  const graph = document.querySelector(".canvas");
  if (graph && graph !== hadGraph) graph.onappear(graph);
  for (const box of boxes().filter((one) => !left.includes(one) && !isAtEnd(one))) {
    if (box.dataset.end === "bottom") box.scrollTop = box.scrollHeight;
    else box.scrollLeft = box.scrollWidth;
  }
  const [row, was] = before.find(([one]) => one.isConnected) ?? [];
  if (row && top(row) !== was) scrollBy(0, top(row) - was);
}
