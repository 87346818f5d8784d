
// Selection, and the mouse and keys that move it.

const view = new LaneView(byId("lanes"), byId("scroller"));
let cursor = timeline.begin + 1;
let chosenRow = null;

function markRow(row) {
  chosenRow?.node.classList.remove("chosen");
  chosenRow = row;
  row?.node.classList.add("chosen");
}

function selectStep(number, reveal = true) {
  if (steps.length === 0) return;
  cursor = clamp(number, timeline.begin + 1, timeline.end);
  const { task, caption, preempts } = stepAt(cursor);
  showDetail(`Step ${cursor}, clock at ${timeAt(cursor)}`,
    `${nameOf(task)}: ${caption.text}${preempts ? " (preempts)" : ""}`, timeline.stacks[caption.stack]);
  markRow(report.story.find((row) => row.step === cursor && !row.before_next));
  view.select({ task, begin: cursor - 1, end: cursor }, reveal);
}

function selectRow(row) {
  selectStep(row.step);
  markRow(row);
  if (!row.before_next && row.step > timeline.begin) return;
  showDetail(`${row.before_next ? "After step" : "Step"} ${row.step}`,
    [nameOf(row.task), row.text].filter(Boolean).join(": "), row.stack);
  if (row.task !== null) view.select({ task: row.task, begin: row.step, end: row.step }, true);
}

function selectWait(wait) {
  const holds = wait.holds.map((hold) => `\nholds ${hold.object} since ${hold.place?.where ?? "an unknown place"}`);
  showDetail("When the run ended", `${nameOf(wait.task)} ${wait.text}${holds.join("")}`, wait.stack);
  markRow(null);
  view.select({ task: wait.task, begin: spanAt(wait.task, timeline.end)?.begin ?? timeline.end, end: timeline.end + 1 }, true);
}

function selectCritical(direction) {
  const index = criticalRows.indexOf(chosenRow);
  const nearest = direction > 0 ? criticalRows.find((row) => row.step >= cursor) : criticalRows.findLast((row) => row.step < cursor);
  const row = index >= 0 ? criticalRows[index + direction] : nearest;
  if (row) selectRow(row);
}

function selectAt(x, y) {
  const task = view.taskAt(y);
  const position = Math.min(view.positionAt(x), timeline.end);
  const span = x >= LaneView.NAMES && task >= 0 && task < lanes.length ? spanAt(task, position) : null;
  if (!span || span.state < State.durable) return selectStep(Math.floor(position) + 1, false);
  const kind = span.state === State.durable ? "Durably" : "Externally";
  showDetail(`${kind} blocked from step ${span.begin} ${span.end > timeline.end ? "to the end" : `to ${span.end}`}`,
    `${nameOf(task)} ${span.caption.text}`, timeline.stacks[span.caption.stack]);
  markRow(null);
  view.select({ task, ...span }, false);
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  view.redraw();
}

const zoomBy = (factor) => view.zoom(factor, clamp(cursor - 0.5, view.left, view.left + view.visible));
const actions = [
  { button: "previous", keys: ["ArrowLeft"], run: (event) => selectStep(event.shiftKey ? switchFrom(cursor, -1) : cursor - 1) },
  { button: "next", keys: ["ArrowRight"], run: (event) => selectStep(event.shiftKey ? switchFrom(cursor, 1) : cursor + 1) },
  { button: "previous-critical", keys: ["p", "P"], run: () => selectCritical(-1) },
  { button: "next-critical", keys: ["n", "N"], run: () => selectCritical(1) },
  { button: "zoom-in", keys: ["+", "="], run: () => zoomBy(2) },
  { button: "zoom-out", keys: ["-"], run: () => zoomBy(0.5) },
  { button: "fit", keys: ["0"], run: () => view.fit() },
  { button: "theme", keys: ["t", "T"], run: () => setTheme(document.documentElement.dataset.theme !== "dark") },
  { keys: ["Home"], run: () => selectStep(0) },
  { keys: ["End"], run: () => selectStep(timeline.end) },
];
for (const { button, run } of actions) if (button) byId(button).onclick = run;
document.onkeydown = (event) => {
  const action = actions.find(({ keys }) => keys.includes(event.key));
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action.run(event);
};

/** A press that moves less than this many pixels is a click. */
const DRAG_THRESHOLD = 4;
let drag = null;
view.canvas.onpointerdown = (event) => {
  drag = { x: event.clientX, moved: false };
  view.canvas.setPointerCapture(event.pointerId);
};
view.canvas.onpointermove = (event) => {
  if (!drag || event.buttons === 0 || (!drag.moved && Math.abs(event.clientX - drag.x) < DRAG_THRESHOLD)) return;
  view.pan(drag.x - event.clientX);
  drag = { x: event.clientX, moved: true };
};
view.canvas.onclick = (event) => {
  if (!drag?.moved) selectAt(event.offsetX, event.offsetY);
  drag = null;
};
view.canvas.addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) view.zoom(1.004 ** -event.deltaY, view.positionAt(event.offsetX));
  else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.pan(event.deltaX || event.deltaY);
  else return;
  event.preventDefault();
}, { passive: false });
view.scroller.onscroll = () => view.redraw();
new ResizeObserver(() => view.redraw()).observe(view.scroller);

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
setTheme(prefersDark.matches);
fillHeader();
fillStory(selectRow);
fillGraph(selectWait);
if (criticalRows.length > 0) selectRow(criticalRows[0]);
else selectStep(timeline.end);
view.draw();
