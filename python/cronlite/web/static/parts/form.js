// Forms whose fields are the address's query: typing changes the address, which changes the view.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { amended, go } from "../frame/router.js";

const TYPING_PAUSE = 120;

let timer = 0;

export function queryForm(label, props, ...content) {
  const follow = (form, path) => {
    if (path !== location.pathname) return;
    const values = [...form.elements]
      .filter(({ name }) => name)
      .map(({ name, type, checked, value }) => [name, type === "checkbox" ? checked && 1 : value]);
    go(amended({ cursor: null, ...Object.fromEntries(values) }), { typed: true });
  };
  const soon = (event) => {
    event.preventDefault();
    clearTimeout(timer);
    timer = setTimeout(follow, TYPING_PAUSE, event.currentTarget, location.pathname);
  };
  return h("form", { "aria-label": label, oninput: soon, onsubmit: soon, ...props }, content);
}

export function field(label, name, value, { grows, ...props } = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h(
    "label.field",
    { class: grows && "grows" },
    h("span", null, label),
    h("input", { name, value: value ?? "", ...plain, ...props }),
  );
}

/** `options` are `[value, text]`. */
export function menu(label, name, chosen, options) {
  const items = options.map(([value, text]) =>
    h("option", { value, selected: value === (chosen ?? "") }, text),
  );
  return h("label.field", null, h("span", null, label), h("select", { name }, items));
}

export function tick(label, name, value, detail) {
  return h(
    "label.tick",
    null,
    h("input", { type: "checkbox", name, checked: Boolean(value) }),
    h("span", null, label, h("span.detail", null, detail)),
  );
}

/** A field for a job's name, which offers the `names` that `namesLike` gave. */
export function jobField(label, name, value, { names }) {
  const options = names.map((one) => h("option", { key: one, value: one }));
  return [
    field(label, name, value, { type: "search", list: "job-names", grows: true }),
    h("datalist", { id: "job-names" }, options),
  ];
}

export function namesLike(prefix) {
  return get("/names", { prefix, limit: 20 });
}
