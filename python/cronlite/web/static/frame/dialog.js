// A form over the page, for a command that needs more than a click. It is outside of the view, so
// no update touches what is being typed.

import { h, patch } from "./dom.js";

let opened = 0;

/**
 * `submit(values, refuse)` is given the fields by name, and may call `refuse` with a message to show
 * beside them. The dialog closes unless it does.
 */
export function openDialog({ title, about, fields, verb, submit }) {
  const root = document.getElementById("dialog");
  const key = ++opened;
  const close = () => key === opened && root.firstChild.close();
  let busy = false;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    const values = Object.fromEntries(new FormData(event.currentTarget));
    let refusal = null;
    busy = true;
    show();
    await submit(values, (message) => {
      refusal = message;
    });
    busy = false;
    if (key === opened) show(refusal);
    if (!refusal) close();
  };
  const show = (refusal) => {
    const form = h(
      "form.stack",
      { onsubmit },
      h("h2", null, title),
      about && h("p.quiet", null, about),
      fields,
      refusal && h("p.banner.bad", { role: "alert" }, refusal),
      h(
        "div.buttons",
        null,
        h("button.button", { type: "button", onclick: close }, "Close"),
        h("button.button.primary", { type: "submit", "aria-disabled": busy }, verb),
      ),
    );
    patch(root, h("dialog.card", { key, "aria-label": title }, form));
  };
  show();
  root.firstChild.showModal();
  addEventListener("popstate", close, { once: true });
}
