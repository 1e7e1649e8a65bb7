// Every view has an address, and everything that a view was asked to show is in it.

let onChange = null;

/** A path with a query, leaving out empty values. */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function currentQuery() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/** The present address with some of its query changed. */
export function amended(changes) {
  return address(location.pathname, { ...currentQuery(), ...changes });
}

/** `typed` is for an address that follows a form, which adds no step for the back button. */
export function go(target, { typed = false } = {}) {
  if (typed || target === location.pathname + location.search) {
    history.replaceState(history.state, "", target);
  } else {
    history.replaceState({ scroll: scrollY }, "");
    history.pushState(null, "", target);
  }
  return onChange({ typed });
}

/**
 * The first route whose pattern, such as "/runs/:id", fits the present address.
 * A `:selection` may also be `tag:NAME`, and stays percent-encoded.
 */
export function match(routes) {
  const path = location.pathname.replace(/(.)\/$/, "$1");
  for (const [pattern, name] of Object.entries(routes)) {
    const group = (_, param) => `(?<${param}>${param === "selection" ? "[^/]+" : "[\\w.-]+"})`;
    const found = path.match(`^${pattern.replace(/:(\w+)/g, group)}$`);
    if (found) return { name, params: { ...found.groups } };
  }
  return null;
}

export function onNavigate(listener) {
  onChange = listener;
  addEventListener("popstate", listener);
}

export function interceptLinks() {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", () => history.replaceState({ scroll: scrollY }, ""));
  document.addEventListener("click", (event) => {
    const target = event.target.closest("a[href^='/']")?.getAttribute("href");
    const elsewhere = event.button || event.metaKey || event.ctrlKey || event.shiftKey;
    if (!target || elsewhere || event.altKey) return;
    event.preventDefault();
    go(target);
  });
}
