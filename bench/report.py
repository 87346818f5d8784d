"""The HTML timeline of a long run against a short one: its size, and the time to write it and to draw it."""

import json
import os
import re
import statistics
from pathlib import Path

from common import build_program, measure, print_table, reweave, scratch, target

# Each round of long_run.cpp is three steps in each of four threads.
STEPS_PER_ROUND = 12
FRAME_MS = 1000 / 60

# Pans through the run at each level of zoom. Reading a pixel back makes the browser finish the frame.
PROBE = """<script>
const levels = [];
for (let level = 0; level < 16; level++, view.zoom(2, view.left)) {
  const frames = [];
  for (let part = 0; part < 15; part++) {
    const start = performance.now();
    view.show(timeline.begin + (part * view.length) / 15, view.visible);
    view.draw();
    view.pen.getImageData(0, 0, 1, 1);
    frames.push(performance.now() - start);
  }
  levels.push(frames);
}
document.title = JSON.stringify(levels);
</script>"""


def frame_times(page: Path) -> list[list[float]]:
    """In milliseconds, for each level of zoom."""
    page.write_text(page.read_text() + PROBE)
    browser = ["chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent}/profile"]
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    document = measure([*browser, "--window-size=1600,900", "--dump-dom", page.as_uri()]).out
    title = re.search(r"<title>(\[.*?)</title>", document)
    if title is None:
        raise RuntimeError("the page did not finish drawing")
    levels: list[list[float]] = json.loads(title[1])
    return levels


def main() -> None:
    program = build_program("bench/programs/long_run.cpp")
    rows = []
    for steps in (1000, 100_000):
        with scratch() as folder:
            page = Path(folder) / "page.html"
            flags = ["--runs", "1", "--seed", "1", "--strategy", "random"]
            run = reweave("run", *flags, "--", program, steps // STEPS_PER_ROUND, archive=folder).json()
            export = reweave("export", run["id"], "--format", "html", "-o", page, archive=folder)
            size = page.stat().st_size / 1e6
            slowest = max(statistics.median(level) for level in frame_times(page))
        met = target(slowest <= FRAME_MS, "60 a second")
        rows.append((f"{run['steps']:,}", f"{run['preemptions']:,}", size, export.wall, slowest, met))
    header = ["steps", "preemptions", "page, MB", "export, s", "median frame at the slowest zoom, ms", ""]
    print_table("The timeline in headless Chromium, without a GPU", header, rows)


if __name__ == "__main__":
    main()
