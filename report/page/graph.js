// Who waits for whom. A few tasks stand on a ring in the order of the cycle, so that its arrows go round. More
// would overlap there, and stand in a column.

const MAX_NODES_IN_RING = 4;
const MAX_NODE_LETTERS = 26;
const GRAPH_WIDTH = 480;
const GRAPH_ROW = 32;
const COLUMN_LEFT = 90;
const halfWidth = (letters) => 10 + 3.3 * letters;

function fillGraph(choose) {
  const MAX_WAITS = 12;
  const waits = report.waits.slice(0, MAX_WAITS);
  hidePanelOf("graph", waits.length === 0);
  byId("waits").append(...waits.map((wait) =>
    choice(element("li", "", element("b", "", nameOf(wait.task)), ` ${wait.text}`), () => choose(wait))));
  if (report.waits.length > MAX_WAITS) byId("waits").append(element("li", "faint", `and ${report.waits.length - MAX_WAITS} more`));

  // A node is a task's number, or the name of an object that no task holds.
  const edges = waits.flatMap((wait) => {
    if (wait.waits_for.length === 0) return wait.object ? [{ from: wait.task, to: wait.object, text: "waits on" }] : [];
    return wait.waits_for.slice(0, 3).map((to) => ({ from: wait.task, to, text: wait.object === nameOf(to) ? "joins" : wait.object }));
  });
  const nodes = [...new Set([...report.cycle.slice(0, MAX_WAITS), ...edges.flatMap(({ from, to }) => [from, to])])];
  const isRing = nodes.length <= MAX_NODES_IN_RING;
  const height = isRing ? (nodes.length <= 2 ? 90 : 180) : nodes.length * GRAPH_ROW + 8;
  const graph = byId("graph");
  graph.setAttribute("viewBox", `0 0 ${GRAPH_WIDTH} ${height}`);
  graph.style.height = `${nodes.length > 0 ? height : 0}px`;
  const boxes = new Map(nodes.map((node, index) => {
    const whole = typeof node === "string" ? node : nameOf(node);
    const text = shortened(whole, (part) => part.length <= MAX_NODE_LETTERS);
    const angle = Math.PI * (1 + (2 * index) / nodes.length);
    const place = isRing ? { x: GRAPH_WIDTH / 2 + 145 * Math.cos(angle), y: height / 2 + (height / 2 - 24) * Math.sin(angle) }
      : { x: COLUMN_LEFT + halfWidth(MAX_NODE_LETTERS), y: (index + 0.5) * GRAPH_ROW + 4 };
    return [node, { whole, text, ...place, half: halfWidth(isRing ? text.length : MAX_NODE_LETTERS) }];
  }));
  const inCycle = (node) => report.cycle.includes(node);
  for (const { from, to, text } of edges) {
    const parts = (isRing ? ringEdge : columnEdge)(boxes.get(from), boxes.get(to), shortened(text, (part) => part.length <= MAX_NODE_LETTERS));
    graph.append(shape("g", { class: inCycle(from) && inCycle(to) ? "edge cycle" : "edge" }, shape("title", {}, text), ...parts));
  }
  for (const [node, { whole, text, x, y, half }] of boxes) {
    graph.append(shape("g", { class: typeof node === "string" ? "object" : inCycle(node) ? "cycle" : "" }, shape("title", {}, whole),
      shape("rect", { x: x - half, y: y - 12, width: 2 * half, height: 24, rx: 5 }), shape("text", { x, y }, text)));
  }
}

function arrow(start, bend, end) {
  const angle = Math.atan2(end.y - bend.y, end.x - bend.x);
  const barb = (side) => `${end.x - 8 * Math.cos(angle + side)} ${end.y - 8 * Math.sin(angle + side)}`;
  return shape("path", { d: `M${start.x} ${start.y} Q${bend.x} ${bend.y} ${end.x} ${end.y} M${barb(0.4)} L${end.x} ${end.y} L${barb(-0.4)}` });
}

/** The arrows run left of the column, and their labels stand right of it. */
function columnEdge(from, to, text) {
  const reach = Math.min(30 + Math.abs(to.y - from.y) / 2, 2 * COLUMN_LEFT - 8);
  return [
    arrow({ x: COLUMN_LEFT, y: from.y + 5 }, { x: COLUMN_LEFT - reach, y: (from.y + to.y) / 2 }, { x: COLUMN_LEFT - 1, y: to.y - 5 }),
    shape("text", { class: "beside", x: from.x + from.half + 8, y: from.y }, text),
  ];
}

function ringEdge(from, to, text) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  // Bending to one side keeps two opposite arrows apart. A task that waits for itself gets a loop.
  const bend = length === 0 ? { x: from.x, y: from.y - 55 }
    : { x: (from.x + to.x) / 2 + (30 * (to.y - from.y)) / length, y: (from.y + to.y) / 2 - (30 * (to.x - from.x)) / length };
  const border = (box, shift) => {
    const part = Math.min((box.half + 2) / Math.abs(bend.x - box.x), 14 / Math.abs(bend.y - box.y));
    return { x: box.x + (bend.x - box.x) * part + (length === 0 ? shift : 0), y: box.y + (bend.y - box.y) * part };
  };
  const [start, end] = [border(from, -16), border(to, 16)];
  // The label of a level arrow would hide it.
  const lift = Math.abs(to.y - from.y) < 20 ? 12 * Math.sign(bend.y - from.y) : 0;
  return [arrow(start, bend, end),
    shape("text", { x: (start.x + end.x + 2 * bend.x) / 4, y: (start.y + end.y + 2 * bend.y) / 4 + lift }, text)];
}
