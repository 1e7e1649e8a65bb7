// Which job of a graph holds the others up, and the path through it.

// In the order of blame. A run that waits or is blocked is a cause only if nothing before it is.
const TO_BLAME = ["failed", "missed", "cancelled", "retrying", "running", "blocked", "waiting"];

/** `start`, and all that can be reached from it by `links` through jobs that `pass`. */
function reach(start, links, pass = () => true) {
  const found = new Set([start]);
  for (const job of found) {
    for (const next of links.get(job) ?? []) if (pass(next)) found.add(next);
  }
  return found;
}

function linksBy(edges, from, to) {
  const links = new Map();
  for (const edge of edges) links.set(edge[from], [...(links.get(edge[from]) ?? []), edge[to]]);
  return links;
}

/** What holds up the `current` job comes before what holds up others. */
export function findCause({ nodes, edges }, current) {
  const states = new Map(nodes.map(({ job, run }) => [job, run?.state]));
  const parents = linksBy(edges, "job", "upstream");
  const children = linksBy(edges, "upstream", "job");
  const isUnfinished = (job) => !["success", "skipped"].includes(states.get(job));
  const worst = (jobs) =>
    TO_BLAME.map((state) => jobs.find((job) => states.get(job) === state)).find(Boolean);
  const all = [...states.keys()];
  const beforeCurrent = reach(current, parents, isUnfinished);
  const job = worst(all.filter((one) => beforeCurrent.has(one))) ?? worst(all);
  if (!job) return null;
  const [before, behind] = [reach(job, parents), reach(job, children, isUnfinished)];
  return {
    job,
    state: states.get(job),
    behind,
    leadsTo: (edge) => before.has(edge.job),
    leadsFrom: (edge) => behind.has(edge.upstream) && behind.has(edge.job),
  };
}
