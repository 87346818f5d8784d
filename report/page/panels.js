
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
  node.addEventListener("keydown", (event) => {
    if (event.key === "Enter") choose();
  });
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

function fillHeader(choose) {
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
      return choice(line, () => choose(finding));
    }),
    ...report.coroutines.map(({ count, place }) => choice(
      element("p", "", `${counted(count, "coroutine")} suspended in ${place.function} `, element("span", "code where", place.where)),
      () => choose({ task: null, text: `${place.function} is suspended`, stack: [place] }))),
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
