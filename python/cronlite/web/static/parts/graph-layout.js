// Places a dependency graph in columns from left to right, keeping crossings few.

const COLUMN_GAP = 52;
const ROW_GAP = 10;
const LANE_HEIGHT = 4;
const SWEEPS = 4;
// Past this many, long edges are drawn straight instead of being led between the nodes.
const MOST_WAYPOINTS = 2000;

/** Each node has the `width` that it needs and its `height`. A column is as wide as its widest. */
export function layOut(nodes, edges) {
  const depths = [...new Set(nodes.map(({ depth }) => depth))].sort((a, b) => a - b);
  const columns = depths.map(() => []);
  const widths = depths.map(() => 0);
  for (const { depth, width } of nodes) {
    const column = depths.indexOf(depth);
    widths[column] = Math.max(widths[column], width);
  }
  const lefts = [0];
  for (const width of widths) lefts.push(lefts.at(-1) + width + COLUMN_GAP);
  const add = (column, height) => {
    const [x, width] = [lefts[column], widths[column]];
    const place = { column, width, height, x, y: 0, before: [], after: [] };
    columns[column].push(place);
    return place;
  };
  const places = new Map(
    nodes.map(({ job, depth, height }) => [job, add(depths.indexOf(depth), height)]),
  );
  const shown = edges.filter(({ upstream, job }) => places.has(upstream) && places.has(job));
  const reach = ({ upstream, job }) => places.get(job).column - places.get(upstream).column - 1;
  const led = shown.reduce((sum, edge) => sum + reach(edge), 0) <= MOST_WAYPOINTS;

  const routes = shown.map((edge) => {
    const stops = [places.get(edge.upstream)];
    for (let step = 0; led && step < reach(edge); step++) {
      stops.push(add(stops.at(-1).column + 1, LANE_HEIGHT));
    }
    stops.push(places.get(edge.job));
    stops.slice(1).forEach((stop, index) => {
      stop.before.push(stops[index]);
      stops[index].after.push(stop);
    });
    return { edge, stops };
  });

  for (const column of columns) settle(column, "before");
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns.toReversed()) settle(column, "after");
    for (const column of columns) settle(column, "before");
  }
  const top = Math.min(...columns.map(([first]) => first.y - first.height / 2));
  for (const place of columns.flat()) place.y -= top;
  return {
    places,
    paths: routes.map(({ edge, stops }) => ({ edge, path: curve(stops) })),
    width: lefts.at(-1) - COLUMN_GAP,
    height: Math.max(...columns.map((column) => column.at(-1).y + column.at(-1).height / 2)),
  };
}

function mean(numbers) {
  return numbers.reduce((sum, one) => sum + one, 0) / numbers.length;
}

/** Moves a column's places as near as they fit to the middle of their neighbours on one side. */
function settle(column, side) {
  for (const place of column) {
    place.wish = place[side].length ? mean(place[side].map(({ y }) => y)) : place.y;
  }
  column.sort((a, b) => a.wish - b.wish);
  // Places that would overlap form a block, which sits where its members want it on average.
  const blocks = [];
  let stacked = 0;
  for (const place of column) {
    place.offset = stacked + place.height / 2;
    stacked += place.height + ROW_GAP;
    let block = { members: [place], shift: place.wish - place.offset };
    while (blocks.at(-1)?.shift > block.shift) {
      const members = [...blocks.pop().members, ...block.members];
      block = { members, shift: mean(members.map(({ wish, offset }) => wish - offset)) };
    }
    blocks.push(block);
  }
  for (const { members, shift } of blocks) {
    for (const place of members) place.y = place.offset + shift;
  }
}

function curve(stops) {
  const legs = stops.slice(1).map((to, index) => {
    const from = stops[index];
    const middle = (from.x + from.width + to.x) / 2;
    return `H${from.x + from.width}C${middle} ${from.y} ${middle} ${to.y} ${to.x - 6} ${to.y}H${to.x}`;
  });
  const end = stops.at(-1);
  return `M${stops[0].x + stops[0].width} ${stops[0].y}${legs.join("")}M${end.x - 5} ${end.y - 3.5}l4 3.5-4 3.5`;
}
