// The buttons that ask for more before they act: variables, options, a reason.

import { openDialog } from "../frame/dialog.js";
import { h } from "../frame/dom.js";
import { notify } from "../frame/notices.js";
import { isOwner, mayOperate, mayOperateDownstream } from "../frame/session.js";
import { act, announceStart } from "./actions.js";
import { field, menu, tick } from "./form.js";
import { timeText } from "./format.js";
import { variablesField, variablesIn } from "./variables.js";

const MARKS = [
  ["success", "A success: the work was done some other way"],
  ["skipped", "Skipped: the work is not needed"],
];

/** `body(values)` makes the request from the fields, or throws a `RangeError` that says why not. */
export function requestButton(text, { path, body, done, ...dialog }) {
  const submit = async (values, refuse) => {
    // The dialog may have been closed by the time that a refusal comes.
    const report = (message) =>
      document.querySelector("dialog[open]") ? refuse(message) : notify(message, { refused: true });
    try {
      await act(dialog.verb, path, body(values), done, report);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      refuse(error.message);
    }
  };
  const onclick = () => openDialog({ ...dialog, submit });
  return h(
    "button.button",
    { type: "button", key: text, "aria-haspopup": "dialog", onclick },
    text,
  );
}

function downstreamTick(job) {
  const detail = "Also run the jobs that depend on it.";
  return mayOperateDownstream(job) && tick("With downstream", "downstream", false, detail);
}

export function triggerWithButton({ name, children }) {
  if (!isOwner()) return null;
  return requestButton("Trigger with variables…", {
    title: `Trigger ${name}`,
    about: "The variables beat the job's own, in every run that this starts.",
    fields: [variablesField(), children.length > 0 && downstreamTick(name)],
    verb: "Trigger",
    path: `/jobs/${name}/trigger`,
    body: ({ env, downstream }) => ({ env: variablesIn(env), downstream: Boolean(downstream) }),
    done: announceStart,
  });
}

export function rerunWithButton(run) {
  const hasUpstreams = run.upstream_total > 0 || run.cause === "upstream";
  const detail = "Start even if the runs that it needs have not succeeded.";
  const fields = [
    hasUpstreams && tick("Ignore upstreams", "ignore_upstreams", false, detail),
    run.downstream_total > 0 && downstreamTick(run.job),
    isOwner() && variablesField(),
  ].filter(Boolean);
  if (!mayOperate(run.job) || !fields.length) return null;
  return requestButton("Rerun with options…", {
    title: `Rerun ${run.job} for ${timeText(run.logical_time)}`,
    fields,
    verb: "Rerun",
    path: `/runs/${run.id}/rerun`,
    body: (values) => ({
      env: variablesIn(values.env),
      downstream: Boolean(values.downstream),
      ignore_upstreams: Boolean(values.ignore_upstreams),
    }),
    done: announceStart,
  });
}

/** For a run, or without an `id` for a slot. Several `slots` at once can only be skipped. */
export function markButton({ id, job, logical_time: time, slots = 1 }) {
  if (!isOwner()) return null;
  return requestButton("Mark…", {
    title: `Mark ${job} for ${timeText(time)}${slots > 1 ? " and the slots after it" : ""}`,
    about: "This settles it without running it, and what it blocks goes on.",
    fields: [
      menu("Mark as", "as", null, MARKS.slice(slots > 1 ? 1 : 0)),
      field("Reason", "reason", "", { required: true }),
    ],
    verb: "Mark",
    path: id ? `/runs/${id}/mark` : `/jobs/${job}/mark`,
    body: (values) => (id ? values : { ...values, at: time }),
    done: () => notify(`Marked ${job}.`),
  });
}
