// Forms whose fields are the address's query: typing changes the address, which changes the view.

import { get } from "../frame/agent.js";
import { h } from "../frame/dom.js";
import { amended, currentQuery, go } from "../frame/router.js";
import { redraw } from "../frame/screen.js";

const TYPING_PAUSE = 120;
const LONGEST_NAME = 128;

const labels = new Map([["env", "Variables"]]);

let timer = 0;
let typed = null;

function valuesOf(form) {
  const value = (one) => (one.type === "checkbox" ? one.checked && "1" : one.value.trim());
  const fields = [...form.elements].filter(({ name }) => name);
  return Object.fromEntries(fields.map((one) => [one.name, value(one)]));
}

export function queryForm(label, props, ...content) {
  const follow = () => {
    const { path, values } = typed;
    typed = null;
    if (path !== location.pathname) return;
    go(amended({ cursor: null, offset: null, ...values }), { typed: true });
  };
  const soon = (event) => {
    event.preventDefault();
    typed = { path: location.pathname, values: valuesOf(event.currentTarget) };
    clearTimeout(timer);
    timer = setTimeout(follow, TYPING_PAUSE);
    redraw();
  };
  return h("form", { "aria-label": label, oninput: soon, onsubmit: soon, ...props }, content);
}

/** The query as the form has it at this instant. What a view has loaded can be behind that. */
export function queryAsTyped() {
  return { ...currentQuery(), ...(typed?.path === location.pathname && typed.values) };
}

/** The label of the field that was last drawn for a parameter. */
export function labelOf(name) {
  return labels.get(name);
}

export function field(label, name, value, { grows, ...props } = {}) {
  labels.set(name, label);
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
  labels.set(name, label);
  const items = options.map(([value, text]) =>
    h("option", { value, selected: value === (chosen ?? "") }, text),
  );
  return h("label.field", null, h("span", null, label), h("select", { name }, items));
}

export function tick(label, name, value, detail) {
  labels.set(name, label);
  return h(
    "label.tick",
    null,
    h("input", { type: "checkbox", name, checked: Boolean(value) }),
    h("span", null, label, detail && h("span.detail", null, detail)),
  );
}

/** The jobs' names and the tags that hold a text. */
export function matches(text) {
  return get("/search", { text: text?.slice(0, LONGEST_NAME) });
}

/** A field that offers `choices`. */
export function suggesting(label, name, value, choices, props) {
  const options = choices.map((one) => h("option", { key: one, value: one }));
  return [
    field(label, name, value, { list: `${name}-choices`, ...props }),
    h("datalist", { id: `${name}-choices`, key: name }, options),
  ];
}

/** The job that a typed name stands for, whatever its case, and others to offer. */
export async function findJob(text) {
  const { jobs } = await matches(text);
  const alike = jobs.find((name) => name.toLowerCase() === text?.trim().toLowerCase());
  return { job: jobs.includes(text) ? text : (alike ?? text), jobs };
}
