// Zooming and panning a graph's box. Like its scroll, the zoom is the element's own, so that
// updates leave it alone.

import { h } from "../frame/dom.js";

const STEP = 1.3;
const MOST = 1.7;
const LEAST_LEGIBLE = 0.8;
const WHEEL_PER_DOUBLING = 300;

function zoomOf(box) {
  return Number(getComputedStyle(box).getPropertyValue("--zoom"));
}

function fittingZoom(box) {
  const graph = box.querySelector(".graph");
  const { maxHeight, paddingLeft, paddingTop } = getComputedStyle(box);
  const width = box.clientWidth - 2 * Number.parseFloat(paddingLeft);
  const height = Number.parseFloat(maxHeight) - 2 * Number.parseFloat(paddingTop);
  return Math.min(1, width / graph.offsetWidth, height / graph.offsetHeight);
}

function middleOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/** What is under the `pivot` stays there. */
function zoomTo(box, wanted, pivot = middleOf(box)) {
  const graph = box.querySelector(".graph");
  const zoom = Math.min(MOST, Math.max(fittingZoom(box), wanted));
  const [factor, before] = [zoom / zoomOf(box), graph.getBoundingClientRect()];
  box.style.setProperty("--zoom", zoom);
  const after = graph.getBoundingClientRect();
  box.scrollBy(
    after.x + (pivot.x - before.x) * factor - pivot.x,
    after.y + (pivot.y - before.y) * factor - pivot.y,
  );
}

/** The whole graph if that can be read, and otherwise the job that matters most. */
function showCause(box) {
  zoomTo(box, Math.max(LEAST_LEGIBLE, fittingZoom(box)));
  const node = [".cause-node", "[aria-current]", ".node"]
    .map((kind) => box.querySelector(kind))
    .find(Boolean);
  const [target, middle] = [middleOf(node), middleOf(box)];
  box.scrollBy(target.x - middle.x, target.y - middle.y);
}

/** Measuring a large graph lays it out, which can wait while it is out of sight. */
function showCauseWhenSeen(box) {
  if (box.getBoundingClientRect().top < innerHeight || !box.querySelector(".compact")) {
    showCause(box);
    return;
  }
  const watch = (entries, observer) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    showCause(box);
  };
  new IntersectionObserver(watch, { rootMargin: "200px" }).observe(box);
}

/** For the box. A touch pans it by itself, and a pinch on a touchpad arrives as a wheel. */
export const ZOOMABLE = {
  onappear: showCauseWhenSeen,
  onwheel(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const box = event.currentTarget;
    zoomTo(box, zoomOf(box) * 2 ** (-event.deltaY / WHEEL_PER_DOUBLING), event);
  },
  onpointerdown({ pointerType, pointerId, currentTarget: box, target }) {
    const onBackground = target.closest(".graph-frame") && !target.closest("a");
    if (pointerType === "mouse" && onBackground) box.setPointerCapture(pointerId);
  },
  onpointermove({ pointerType, pointerId, currentTarget: box, movementX, movementY }) {
    const dragging = pointerType === "mouse" && box.hasPointerCapture(pointerId);
    if (dragging) box.scrollBy(-movementX, -movementY);
  },
};

/** Buttons for the box in the same card. */
export function zoomButtons(causeJob) {
  const button = (text, label, act) => {
    const onclick = ({ target }) => act(target.closest(".card").querySelector(".canvas"));
    return h("button.button", { type: "button", key: text, "aria-label": label, onclick }, text);
  };
  return h(
    "div.buttons.zoom",
    null,
    causeJob && button("Cause", `Show the cause, ${causeJob}`, showCause),
    button("Fit", "Fit the whole graph", (box) => zoomTo(box, 0)),
    button("−", "Zoom out", (box) => zoomTo(box, zoomOf(box) / STEP)),
    button("+", "Zoom in", (box) => zoomTo(box, zoomOf(box) * STEP)),
  );
}
