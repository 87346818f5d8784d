
// Draws the lanes. The work for a frame is bounded by the pixels on screen, not by the steps in the run:
// whatever would fall on a pixel that is already drawn is skipped by binary search.

class LaneView {
  static AXIS = 40;
  static LANE = 34;
  static BAR = 20;
  static NAMES = 140;
  static DEPARTURE = 6;
  static MAX_STEP_WIDTH = 220;
  /** More arrows than this would hide the lanes. */
  static MAX_ARROWS = 300;

  constructor(canvas, scroller) {
    this.canvas = canvas;
    this.scroller = scroller;
    this.pen = canvas.getContext("2d");
    this.selection = null;
    this.showTasks([...lanes.keys()]);
    // The room after the last step shows how each task was left.
    this.tail = Math.max(1, (timeline.end - timeline.begin) * 0.14);
    this.length = timeline.end - timeline.begin + this.tail;
    this.left = timeline.begin;
    this.visible = this.length;
  }

  /** A hidden or tiny frame must not give a scale of zero or less, at which drawing would never end. */
  get width() { return Math.max(this.scroller.clientWidth, 2 * LaneView.NAMES); }
  get scale() { return (this.width - LaneView.NAMES) / this.visible; }
  positionAt(x) { return this.left + (x - LaneView.NAMES) / this.scale; }
  rowAt(y) { return Math.floor((y + this.scroller.scrollTop - LaneView.AXIS) / LaneView.LANE); }
  taskAt(y) { return y < LaneView.AXIS ? null : this.tasks[this.rowAt(y)] ?? null; }
  shows(task) { return this.rows.has(task); }

  showTasks(tasks) {
    this.tasks = tasks;
    this.rows = new Map(tasks.map((task, row) => [task, row]));
    this.canvas.parentElement.style.height = `${LaneView.AXIS + tasks.length * LaneView.LANE}px`;
    this.redraw();
  }

  scrollTo(task) {
    if (!this.shows(task)) return;
    const top = this.rows.get(task) * LaneView.LANE;
    const lowest = top + LaneView.LANE + LaneView.AXIS - this.scroller.clientHeight;
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, lowest, top);
  }

  departureAt(x, y) {
    const task = this.taskAt(y);
    const isNear = ({ position }) => Math.abs(position - this.positionAt(x)) * this.scale <= LaneView.DEPARTURE;
    return x >= LaneView.NAMES ? departures.find((each) => each.task === task && isNear(each)) : undefined;
  }

  show(left, visible) {
    this.visible = visible;
    this.left = clamp(left, timeline.begin, timeline.begin + this.length - visible);
    this.redraw();
  }

  fit() { this.show(timeline.begin, this.length); }
  pan(pixels) { this.show(this.left + pixels / this.scale, this.visible); }

  zoom(factor, anchor) {
    const least = Math.min((this.width - LaneView.NAMES) / LaneView.MAX_STEP_WIDTH, this.length);
    const visible = clamp(this.visible / factor, least, this.length);
    this.show(anchor - ((anchor - this.left) * visible) / this.visible, visible);
  }

  /** Marks a task's span of positions, and scrolls to it if `reveal` is set. */
  select(selection, reveal) {
    this.selection = selection;
    if (reveal) {
      if (selection.begin < this.left || selection.end > this.left + this.visible) {
        this.show(selection.begin - this.visible / 2, this.visible);
      }
      this.scrollTo(selection.task);
    }
    this.redraw();
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.draw();
    });
  }

  draw() {
    const { pen, canvas, width, scale, left } = this;
    const height = this.scroller.clientHeight;
    const scrolled = this.scroller.scrollTop;
    const style = getComputedStyle(canvas);
    const colours = {};
    const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
    canvas.style.height = `${height}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const frame = {
      width, height, scale, colour,
      right: left + this.visible,
      x: (position) => LaneView.NAMES + (position - left) * scale,
      // A hidden task is at NaN, where a canvas draws nothing.
      y: (task) => LaneView.AXIS + (this.rows.get(task) + 0.5) * LaneView.LANE - scrolled,
    };
    const shown = this.tasks.slice(this.rowAt(LaneView.AXIS), this.rowAt(height) + 1);

    this.clipped(LaneView.NAMES, LaneView.AXIS, frame, () => {
      for (const task of shown) this.drawLane(frame, task);
      this.drawSteps(frame);
      this.drawArrows(frame);
      this.drawDepartures(frame);
      this.drawHighlights(frame);
    });
    this.clipped(LaneView.NAMES - 6, 0, frame, () => {
      this.drawAxis(frame);
      this.drawMarks(frame);
    });
    this.clipped(0, LaneView.AXIS, frame, () => {
      for (const task of shown) this.label(lanes[task].name, 0, frame.y(task), LaneView.NAMES - 10, colour("text"));
    });
  }

  clipped(left, top, { width, height }, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(left, top, width, height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  label(text, x, y, room, colour) {
    if (room < 22) return;
    this.pen.fillStyle = colour;
    this.pen.fillText(shortened(text, (part) => part.length < room / 2 && this.pen.measureText(part).width <= room), x, y);
  }

  line(x0, y0, x1, y1, colour, dashes = []) {
    this.pen.strokeStyle = colour;
    this.pen.setLineDash(dashes);
    this.pen.beginPath();
    this.pen.moveTo(x0, y0);
    this.pen.lineTo(x1, y1);
    this.pen.stroke();
    this.pen.setLineDash([]);
  }

  drawLane({ x, y, right, scale, width, colour }, task) {
    const { spans } = lanes[task];
    const fills = Object.keys(State).map(colour);
    for (let index = firstWhere(spans, (span) => span.end > this.left); index < spans.length; ) {
      const span = spans.at(index);
      if (span.begin >= right) break;
      const next = Math.max(index + 1, firstWhere(spans, (later) => later.end > span.begin + 1 / scale, index));
      // Within one pixel, running shows over waiting.
      const state = next > index + 1 && spans.at(index + 1).state === State.running ? State.running : span.state;
      const isLeftSo = span.end > timeline.end && state !== State.running;
      const from = Math.max(x(span.begin), LaneView.NAMES);
      const to = isLeftSo ? width : Math.min(x(Math.min(spans.at(next - 1).end, timeline.end)), width);
      const thickness = state === State.runnable ? 2 : LaneView.BAR;
      this.pen.fillStyle = fills[state];
      this.pen.fillRect(from, y(task) - thickness / 2, Math.max(to - from, 1), thickness);
      if (state >= State.durable) this.label(span.caption.text, from + 6, y(task), to - from - 10, colour("text"));
      index = next;
    }
  }

  drawSteps({ x, y, right, scale, colour }) {
    if (scale < 5) return;
    for (let number = Math.floor(this.left) + 1; number <= Math.min(right + 1, timeline.end); number++) {
      const { task, caption } = stepAt(number);
      this.pen.fillStyle = colour("panel");
      this.pen.fillRect(x(number) - 0.5, y(task) - LaneView.BAR / 2, 1, LaneView.BAR);
      const text = this.pen.measureText(caption.text).width < scale - 6 ? caption.text : caption.text.split(" ")[0];
      this.label(text, x(number - 1) + 3, y(task), scale - 5, colour("on-running"));
    }
  }

  drawArrows({ x, y, right, colour }) {
    const first = firstWhere(arrows, (arrow) => arrow.to > this.left);
    if (firstWhere(arrows, (arrow) => arrow.to > right) - first > LaneView.MAX_ARROWS) return;
    for (let index = first; index < Math.min(arrows.length, first + 2 * LaneView.MAX_ARROWS); index++) {
      const { from, to, isSpawn } = arrows.at(index);
      if (from > right + 1 || !this.shows(stepAt(from).task) || !this.shows(stepAt(to).task)) continue;
      const [source, target] = [y(stepAt(from).task), y(stepAt(to).task)];
      const edge = (Math.sign(target - source) * LaneView.BAR) / 2;
      // A spawn points to where the new lane begins, and a wake to the woken task's next step.
      const [x0, y0, x1, y1] = isSpawn ? [x(from), source + edge, x(from), target]
        : [x(from - 0.5), source + edge, x(to - 0.75), target - edge];
      const ink = colour(isSpawn ? "faint" : "text");
      this.line(x0, y0, x1, y1, ink, isSpawn ? [3, 3] : []);
      const angle = Math.atan2(y1 - y0, x1 - x0);
      for (const side of [-0.4, 0.4]) this.line(x1, y1, x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side), ink);
    }
  }

  drawDepartures({ x, y, right, colour }) {
    const drawnUpTo = new Map();
    for (let index = firstWhere(departures, (each) => each.position >= this.left); index < departures.length; index++) {
      const { position, task } = departures[index];
      if (position > right) break;
      if (!this.shows(task) || x(position) < drawnUpTo.get(task)) continue;
      drawnUpTo.set(task, x(position) + LaneView.DEPARTURE);
      this.pen.fillStyle = colour("clock");
      this.pen.beginPath();
      this.pen.arc(x(position), y(task), LaneView.DEPARTURE, 0, 2 * Math.PI);
      this.pen.fill();
    }
  }

  drawHighlights({ x, y, height, width, colour }) {
    const { pen, selection } = this;
    for (const row of criticalRows) {
      // A row about the task that took the step marks the step; any other marks the switch after it.
      const at = x(row.before_next ? row.step : row.step - 0.5);
      if (row.before_next) this.line(at, 0, at, height, colour("critical"));
      if (!this.shows(row.task)) continue;
      pen.save();
      pen.translate(at, y(row.task) - LaneView.BAR / 2);
      pen.rotate(Math.PI / 4);
      pen.fillStyle = colour("critical");
      pen.fillRect(-4.5, -4.5, 9, 9);
      pen.restore();
    }
    if (!selection) return;
    const from = Math.max(x(selection.begin), 0);
    const to = selection.end > timeline.end ? width : Math.min(x(selection.end), width + 4);
    pen.strokeStyle = colour("text");
    pen.lineWidth = 2;
    if (to >= from) pen.strokeRect(from - 1, y(selection.task) - LaneView.BAR / 2 - 2, to - from + 2, LaneView.BAR + 4);
  }

  drawAxis({ x, right, scale, width, colour }) {
    const power = 10 ** Math.max(0, Math.floor(Math.log10(70 / scale)));
    const interval = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * scale >= 70);
    this.line(LaneView.NAMES, LaneView.AXIS - 0.5, width, LaneView.AXIS - 0.5, colour("rule"));
    this.pen.textAlign = "center";
    for (let number = Math.floor(this.left / interval + 1) * interval; number <= Math.min(right, timeline.end); number += interval) {
      this.label(number.toLocaleString("en"), x(number - 0.5), LaneView.AXIS - 10, 70, colour("faint"));
    }
    this.pen.textAlign = "left";
  }

  drawMarks({ x, right, scale, height, colour }) {
    const MIN_GAP = 4;
    let free = 0;
    for (let index = firstWhere(marks, (mark) => mark.position >= this.left); index < marks.length; ) {
      if (marks[index].position > right) break;
      const at = x(marks[index].position);
      const next = firstWhere(marks, (mark) => mark.position > marks[index].position + MIN_GAP / scale, index);
      const jump = marks.slice(Math.max(index, next - 2), next).findLast((mark) => !mark.isSettle);
      const isCrowded = next < marks.length && x(marks[next].position) - at < 3 * MIN_GAP;
      const [top, bottom] = isCrowded ? [2, 16] : [jump ? 2 : LaneView.AXIS - 8, height];
      this.line(at, top, at, bottom, colour(jump ? "clock" : "faint"), jump ? [] : [2, 3]);
      if (jump && at >= free && !isCrowded) {
        this.label(jump.time, at + 4, 9, 100, colour("clock"));
        free = at + this.pen.measureText(jump.time).width + 10;
      }
      index = next;
    }
  }
}
