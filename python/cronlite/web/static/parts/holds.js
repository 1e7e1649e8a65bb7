// Maintenance windows: those in force, and making and releasing one.

import { h } from "../frame/dom.js";
import { notify } from "../frame/notices.js";
import { isOwner } from "../frame/session.js";
import { act } from "./actions.js";
import { field } from "./form.js";
import { requestButton } from "./requests.js";

/** `tags` are offered, and any other can be typed. */
export function holdButton(tags = []) {
  if (!isOwner()) return null;
  const options = tags.map((value) => h("option", { value }));
  return requestButton("Hold…", {
    title: "Hold jobs",
    about: "Nothing starts until the hold ends. What is running goes on.",
    fields: [
      field("Reason", "reason", "", { required: true }),
      field("Only jobs with this tag", "tag", "", { placeholder: "All jobs", list: "hold-tags" }),
      h("datalist", { id: "hold-tags" }, options),
      field("For", "for", "", { placeholder: "2h, or leave empty until released" }),
    ],
    verb: "Hold",
    path: "/hold",
    body: ({ reason, tag, for: span }) => ({
      reason,
      tag: tag.trim() || null,
      for: span.trim() || null,
    }),
    done: ({ summary }) => notify(`${summary}.`),
  });
}

/** Of all the `holds`, those that cover a job with these `tags`; without tags, each of them. */
export function holdBanners(holds, tags) {
  const banner = ({ tag, summary }) => {
    // Releasing the hold on all jobs ends the others too.
    const text = tag === null && holds.length > 1 ? "Release every hold" : "Release";
    const onclick = () => act(text, "/release", { tag }, () => notify("Released."));
    return h(
      "div.banner.hold",
      { key: `hold ${tag}` },
      h("p", null, `${summary}.`),
      isOwner() && h("button.button", { type: "button", onclick }, text),
    );
  };
  return holds.filter(({ tag }) => !tags || tag === null || tags.includes(tag)).map(banner);
}
