
// Selection, and the mouse and keys that move it.

const view = new LaneView(byId("lanes"), byId("scroller"));
let cursor = timeline.begin + 1;
/** The steps on either side of the selection. */
let neighbours = { before: cursor - 1, after: cursor + 1 };
let chosenRow = null;

function markRow(row) {
  chosenRow?.node.classList.remove("chosen");
  chosenRow = row;
  row?.node.classList.add("chosen");
}

function selectStep(number, reveal = true) {
  if (steps.length === 0) return;
  cursor = clamp(number, timeline.begin + 1, timeline.end);
  neighbours = { before: cursor - 1, after: cursor + 1 };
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

/** Selects a stretch of a task's lane that is no step: a wait, or a moment between two steps. */
function selectSpan(task, { begin, end }, reveal) {
  cursor = clamp(begin, timeline.begin + 1, timeline.end);
  neighbours = { before: begin, after: Math.min(end + 1, timeline.end) };
  markRow(null);
  view.select({ task, begin, end }, reveal);
}

function selectWait(wait) {
  const holds = wait.holds.map((hold) => `\nholds ${hold.object} since ${hold.place?.where ?? "an unknown place"}`);
  showDetail("When the run ended", `${nameOf(wait.task)} ${wait.text}${holds.join("")}`, wait.stack);
  selectSpan(wait.task, { begin: spanAt(wait.task, timeline.end)?.begin ?? timeline.end, end: timeline.end + 1 }, true);
}

function selectFinding({ task, text, stack }) {
  const last = task === null ? null : ownStepNear(task, timeline.end);
  if (last !== null) selectStep(last);
  else view.scrollTo(task);
  showDetail(nameOf(task), text, stack);
}

/** Goes to the first step from `number` in `direction` whose task is shown. */
function moveTo(number, direction) {
  for (let at = number; at > timeline.begin && at <= timeline.end; at += direction) {
    if (view.shows(stepAt(at).task)) return selectStep(at);
  }
}

function move(direction, bySwitch) {
  moveTo(bySwitch ? switchFrom(cursor, direction) : direction > 0 ? neighbours.after : neighbours.before, direction);
}

function showInvolvedOnly(only) {
  byId("involved").setAttribute("aria-pressed", only);
  byId("involved").textContent = only ? `${involved.length} of ${counted(lanes.length, "task")}` : "Involved tasks";
  view.showTasks(only ? involved : [...lanes.keys()]);
  view.scrollTo(view.selection?.task);
}

function selectCritical(direction) {
  const index = criticalRows.indexOf(chosenRow);
  const nearest = direction > 0 ? criticalRows.find((row) => row.step >= cursor) : criticalRows.findLast((row) => row.step < cursor);
  const row = index >= 0 ? criticalRows[index + direction] : nearest;
  if (row) selectRow(row);
}

function selectAt(x, y) {
  const task = view.taskAt(y);
  const isOnName = x < LaneView.NAMES;
  const position = isOnName ? cursor - 0.5 : Math.min(view.positionAt(x), timeline.end);
  if (task === null) return isOnName || selectStep(Math.floor(position) + 1, false);
  const departure = view.departureAt(x, y);
  if (departure) {
    showDetail(`After step ${departure.position}`, `${nameOf(task)}: ${departure.caption.text}`, timeline.stacks[departure.caption.stack]);
    return selectSpan(task, { begin: departure.position, end: departure.position }, false);
  }
  const span = spanAt(task, position);
  const own = ownStepNear(task, Math.floor(position) + 1);
  if (own !== null && (isOnName || !span || span.state === State.running)) return selectStep(own, isOnName);
  const wait = span ?? (lanes[task].spans.length > 0 ? lanes[task].spans.at(0) : null);
  if (!wait) return;
  const kind = ["Runnable", "Running", "Durably blocked", "Externally blocked"][wait.state];
  showDetail(`${kind} from step ${wait.begin} ${wait.end > timeline.end ? "to the end" : `to ${wait.end}`}`,
    `${nameOf(task)} ${wait.caption.text || "could have run"}`, timeline.stacks[wait.caption.stack]);
  selectSpan(task, wait, isOnName);
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  view.redraw();
}

/** Keeps the middle of what is visible of the selection in its place. */
function zoomBy(factor) {
  const { begin, end } = view.selection ?? { begin: view.left, end: view.left + view.visible };
  const inView = (position) => clamp(position, view.left, view.left + view.visible);
  view.zoom(factor, (inView(begin) + inView(end)) / 2);
}

const actions = [
  { button: "previous", keys: ["ArrowLeft"], run: (event) => move(-1, event.shiftKey) },
  { button: "next", keys: ["ArrowRight"], run: (event) => move(1, event.shiftKey) },
  { button: "previous-critical", keys: ["p", "P"], run: () => selectCritical(-1) },
  { button: "next-critical", keys: ["n", "N"], run: () => selectCritical(1) },
  { button: "zoom-in", keys: ["+", "="], run: () => zoomBy(2) },
  { button: "zoom-out", keys: ["-"], run: () => zoomBy(0.5) },
  { button: "fit", keys: ["0"], run: () => view.fit() },
  { button: "involved", keys: ["i", "I"], run: () => involved.length > 0 && showInvolvedOnly(view.tasks !== involved) },
  { button: "theme", keys: ["t", "T"], run: () => setTheme(document.documentElement.dataset.theme !== "dark") },
  { keys: ["Home"], run: () => moveTo(timeline.begin + 1, 1) },
  { keys: ["End"], run: () => moveTo(timeline.end, -1) },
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
  drag = { x: event.clientX, y: event.clientY, moved: false };
  view.canvas.setPointerCapture(event.pointerId);
};
view.canvas.onpointermove = (event) => {
  const { clientX: x, clientY: y, offsetX, offsetY } = event;
  view.canvas.title = offsetX < LaneView.NAMES ? nameOf(view.taskAt(offsetY)) : view.departureAt(offsetX, offsetY)?.caption.text ?? "";
  if (!drag || event.buttons === 0 || (!drag.moved && Math.hypot(x - drag.x, y - drag.y) < DRAG_THRESHOLD)) return;
  view.pan(drag.x - x);
  view.scroller.scrollTop += drag.y - y;
  drag = { x, y, moved: true };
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
fillHeader(selectFinding);
fillStory(selectRow);
fillGraph(selectWait);
byId("involved").hidden = involved.length === 0;
if (involved.length > 0 && view.scroller.scrollHeight > view.scroller.clientHeight) showInvolvedOnly(true);
if (criticalRows.length > 0) selectRow(criticalRows[0]);
else moveTo(timeline.end, -1);
view.scrollTo(failingTask);
view.draw();
