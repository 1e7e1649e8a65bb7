import { h } from "../frame/dom.js";

// Strokes on a 16-unit square.
const PATHS = {
  logo: "M11.9 4.1a5.5 5.5 0 1 0 0 7.8M8 5.2V8l2.2 1.3",
  overview: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  pipelines: "M1.5 2.5h4v4h-4zM1.5 9.5h4v4h-4zM10.5 6h4v4h-4zM5.5 4.5H8v7H5.5M8 8h2.5",
  jobs: "M2 3h12v10H2zM4.8 6.2 6.8 8l-2 1.8M8.5 10h2.7",
  runs: "M5.5 4H14M5.5 8H14M5.5 12H14M2.2 4h.1M2.2 8h.1M2.2 12h.1",
  timeline: "M2 4h6M5 8h6.5M9 12h5",
  upcoming: "M2.5 3.5h11v10h-11zM2.5 6.8h11M5.5 2v2.5M10.5 2v2.5",
  backfills: "M2.5 8a5.5 5.5 0 1 0 1.7-4L2.5 5.6M2.5 2.5v3.1h3.1M8 5.3V8l2 1.2",
  explain: "M8 2.5v11M3.2 5.2l9.6 5.6M12.8 5.2l-9.6 5.6",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5l4.5-.5M8 8.2l5.8-.7M8 11.4l5-.6",
  leave: "M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M13.5 8H6",
  rerun: "M13.5 8a5.5 5.5 0 1 1-1.7-4l1.7 1.6M13.5 2.5v3.1h-3.1",
  trigger: "M4.5 2.8v10.4L13 8z",
  pause: "M5.5 3v10M10.5 3v10",
  cancel: "M3.5 3.5h9v9h-9z",
  acknowledge: "m3 8.5 3.3 3.3L13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.2v-.7h-8v8h.7",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
};

export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": true },
    h("path", { d: PATHS[name] }),
  );
}
