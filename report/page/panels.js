
// Everything around the lanes. The program's text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(byId("graph").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function choice(node, choose) {
  node.classList.add("choice");
  node.tabIndex = 0;
  node.onclick = choose;
  node.onkeydown = (event) => event.key === "Enter" && choose();
  return node;
}

const nameOf = (task) => (task === null ? "" : lanes[task].name);
const hidePanelOf = (id, hidden) => (byId(id).closest("section").hidden = hidden);

function showDetail(title, text, stack) {
  byId("selection-title").textContent = title;
  byId("selection").textContent = text;
  byId("stack").replaceChildren(...stack.map((frame) => {
    const where = element("span", "code where", frame.where);
    where.title = frame.file;
    return element("li", "", where, " ", element("span", "code faint", frame.function), element("pre", "", frame.source));
  }));
}

function fillHeader() {
  document.title = `${report.verdict} in ${report.test}`;
  byId("verdict").textContent = report.verdict;
  byId("verdict").className = report.verdict;
  byId("test").textContent = report.test;
  const cut = timeline.begin > 0 ? `; the last ${counted(steps.length, "step")} are shown` : "";
  byId("counts").textContent =
    [counted(report.tasks, "task"), counted(report.steps, "step"), counted(report.preemptions, "preemption")].join(", ") + cut;
  byId("replay").textContent = `reweave replay ${report.id}`;
  byId("output").textContent = report.output;
  hidePanelOf("output", report.output === "");
  byId("summary").append(
    element("p", "", report.summary),
    ...report.findings.map((finding) => {
      const text = [nameOf(finding.task), finding.text].filter(Boolean).join(": ");
      const line = element("p", "", text, " ", element("span", "code where", finding.stack[0]?.where ?? ""));
      return choice(line, () => showDetail(nameOf(finding.task), finding.text, finding.stack));
    }),
    ...report.insights.map((text) => element("p", "insight", text)),
    ...report.excerpts.map((text) => element("pre", "excerpt", text.trimEnd())),
    ...[...report.inputs, ...report.remarks, ...report.advice].map((text) => element("p", "faint", text)),
  );
}

function fillStory(choose) {
  hidePanelOf("story", report.story.length === 0);
  for (const row of report.story) {
    const cells = [["faint", row.step], ["", nameOf(row.task)], ["", row.text]];
    row.node = element("tr", row.critical ? "critical" : "", ...cells.map(([style, text]) => element("td", style, text)),
      element("td", "code", element("div", "where", row.place?.where ?? ""), row.place?.source || row.call));
    byId("story").append(choice(row.node, () => choose(row)));
  }
}

/** Tasks stand on a ring in the order of the cycle, so that its arrows go round. */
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
  const [width, height] = [480, nodes.length <= 2 ? 90 : Math.min(50 + 32 * nodes.length, 380)];
  const graph = byId("graph");
  graph.setAttribute("viewBox", `0 0 ${width} ${height}`);
  graph.style.height = `${nodes.length > 0 ? height : 0}px`;
  const boxes = new Map(nodes.map((node, index) => {
    const angle = Math.PI * (1 + (2 * index) / nodes.length);
    const whole = typeof node === "string" ? node : nameOf(node);
    const text = whole.length > 26 ? `${whole.slice(0, 25)}\u2026` : whole;
    return [node, { text, x: width / 2 + 145 * Math.cos(angle), y: height / 2 + (height / 2 - 24) * Math.sin(angle), half: 10 + 3.3 * text.length }];
  }));
  const inCycle = (node) => report.cycle.includes(node);
  for (const { from, to, text } of edges) {
    graph.append(edgeShape(boxes.get(from), boxes.get(to), text, inCycle(from) && inCycle(to)));
  }
  for (const [node, { text, x, y, half }] of boxes) {
    graph.append(shape("g", { class: typeof node === "string" ? "object" : inCycle(node) ? "cycle" : "" },
      shape("rect", { x: x - half, y: y - 12, width: 2 * half, height: 24, rx: 5 }), shape("text", { x, y }, text)));
  }
}

function edgeShape(from, to, text, inCycle) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  // Bending to one side keeps two opposite arrows apart. A task that waits for itself gets a loop.
  const bend = length === 0 ? { x: from.x, y: from.y - 55 }
    : { x: (from.x + to.x) / 2 + (30 * (to.y - from.y)) / length, y: (from.y + to.y) / 2 - (30 * (to.x - from.x)) / length };
  const border = (box, shift) => {
    const part = Math.min((box.half + 2) / Math.abs(bend.x - box.x), 14 / Math.abs(bend.y - box.y));
    return { x: box.x + (bend.x - box.x) * part + (length === 0 ? shift : 0), y: box.y + (bend.y - box.y) * part };
  };
  const [start, end] = [border(from, -16), border(to, 16)];
  const angle = Math.atan2(end.y - bend.y, end.x - bend.x);
  const barb = (side) => `${end.x - 8 * Math.cos(angle + side)} ${end.y - 8 * Math.sin(angle + side)}`;
  const path = `M${start.x} ${start.y} Q${bend.x} ${bend.y} ${end.x} ${end.y} M${barb(0.4)} L${end.x} ${end.y} L${barb(-0.4)}`;
  // The label of a level arrow would hide it.
  const lift = Math.abs(to.y - from.y) < 20 ? 12 * Math.sign(bend.y - from.y) : 0;
  return shape("g", { class: inCycle ? "edge cycle" : "edge" }, shape("path", { d: path }),
    shape("text", { x: (start.x + end.x + 2 * bend.x) / 4, y: (start.y + end.y + 2 * bend.y) / 4 + lift }, text));
}
