// The recording, as report/views/html.cpp wrote it. Step n lies between positions n - 1 and n.

const { report, timeline } = JSON.parse(document.getElementById("data").textContent);

const State = { runnable: 0, running: 1, durable: 2, external: 3 };

/** Rows of `width` numbers in one flat array. */
function table(flat, width, row) {
  return { length: flat.length / width, at: (index) => row(flat, index * width) };
}

/** The first index from `low` whose row passes `test`. All later rows must pass too. */
function firstWhere(rows, test, low = 0) {
  for (let high = rows.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (test(rows.at(middle))) high = middle;
    else low = middle + 1;
  }
  return low;
}

const steps = table(timeline.steps, 3, (n, i) => ({ task: n[i], caption: timeline.captions[n[i + 1]], preempts: n[i + 2] }));
const arrows = table(timeline.arrows, 3, (n, i) => ({ from: n[i], to: n[i + 1], isSpawn: n[i + 2] }));
const marks = timeline.marks.map(([position, isSettle, time, text]) => ({ position, isSettle, time, text }));
const lanes = timeline.lanes.map(({ name, spans }) => ({
  name,
  spans: table(spans, 4, (n, i) => ({ begin: n[i], end: n[i + 1], state: n[i + 2], caption: timeline.captions[n[i + 3]] })),
}));
const departures = timeline.departures.map(([position, task, caption]) => ({ position, task, caption: timeline.captions[caption] }));
const involved = report.involved.map(({ task }) => task);
const failingTask = report.findings.find(({ task }) => task !== null)?.task ?? report.cycle[0] ?? report.waits[0]?.task ?? null;
const criticalRows = report.story.filter((row) => row.critical && row.step > timeline.begin);

const stepAt = (number) => steps.at(number - timeline.begin - 1);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function timeAt(number) {
  const before = firstWhere(marks, (mark) => mark.position >= number);
  return before > 0 ? marks[before - 1].time : timeline.time_at_begin;
}

function spanAt(task, position) {
  const { spans } = lanes[task];
  const index = firstWhere(spans, (span) => span.end > position);
  return index < spans.length && spans.at(index).begin <= position ? spans.at(index) : null;
}

/** The first step of the next (1) or previous (-1) task's turn. */
function switchFrom(number, direction) {
  let at = number + direction;
  while (at > timeline.begin + 1 && at <= timeline.end && stepAt(at).task === stepAt(at - 1).task) at += direction;
  return at;
}

/** The task's last step up to `number`, or else its first after that. Null if it took none. */
function ownStepNear(task, number) {
  const { spans } = lanes[task];
  const later = firstWhere(spans, (span) => span.begin >= number);
  for (let index = later - 1; index >= 0; index--) {
    if (spans.at(index).state === State.running) return Math.min(spans.at(index).end, number, timeline.end);
  }
  for (let index = later; index < spans.length; index++) {
    if (spans.at(index).state === State.running) return spans.at(index).begin + 1;
  }
  return null;
}

/** Shortens a text until `fits` accepts it. A task's "#N" stays, since it is what tells tasks apart. */
function shortened(text, fits) {
  if (fits(text)) return text;
  const number = text.match(/#\d+$/)?.[0] ?? "";
  const letters = [...text.slice(0, Math.min(text.length - number.length, 200))];
  do letters.pop();
  while (letters.length > 1 && !fits(`${letters.join("")}\u2026${number}`));
  return `${letters.join("")}\u2026${number}`;
}
