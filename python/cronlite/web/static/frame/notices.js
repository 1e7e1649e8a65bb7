// Short messages about what an action did. A refusal stays until it is dismissed.

import { h, patch } from "./dom.js";

const SHOWN_FOR = 7000;
const ACTION_SHOWN_FOR = 30_000;
const MOST_SHOWN = 3;

let notices = [];
let lastKey = 0;

/** A notice takes the place of an earlier one on the same `topic`. An `action` is a button. */
export function notify(text, { link, action, topic, refused = false } = {}) {
  const notice = { key: ++lastKey, text, link, action, topic, refused };
  if (topic) withdraw(topic);
  show([...notices, notice].slice(-MOST_SHOWN));
  if (!refused) setTimeout(() => dismiss(notice), action ? ACTION_SHOWN_FOR : SHOWN_FOR);
}

export function withdraw(topic) {
  show(notices.filter((notice) => notice.topic !== topic));
}

function dismiss(notice) {
  show(notices.filter((other) => other !== notice));
}

function show(shown) {
  notices = shown;
  patch(document.getElementById("notices"), notices.map(draw));
}

function draw(notice) {
  const { key, text, link, action, refused } = notice;
  const takeAction = () => {
    dismiss(notice);
    action.onclick();
  };
  return h(
    "div.notice",
    { key, class: refused && "refused" },
    h("p", null, text, " ", link && h("a", { href: link.href }, link.text)),
    action && h("button.action", { type: "button", onclick: takeAction }, action.text),
    h("button", { type: "button", "aria-label": "Dismiss", onclick: () => dismiss(notice) }, "×"),
  );
}
