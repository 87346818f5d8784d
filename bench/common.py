"""What the benchmarks share. Each bench/AREA.py is a script that `./dev bench AREA` runs.

A speed is given as a ratio between contenders that took turns in the same run, so that it says more about
them than about the machine. A missed target is printed as such; only a wrong result stops a benchmark.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
REWEAVE = BUILD / "bin" / "reweave"
# Flags for a program that uses <reweave/reweave.h>.
LIBRARY = [f"-I{ROOT}/engine/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lreweave"]

Word = str | int | Path
Value = TypeVar("Value")


@dataclass(frozen=True)
class Measurement:
    wall: float  # Seconds.
    cpu: float  # Seconds of user and system time, with all the descendants that were waited for.
    peak_mb: float  # Resident memory of the largest of those processes, in units of 10^6 bytes.
    exit_code: int
    out: str

    def json(self) -> Any:
        return json.loads(self.out)


def scratch() -> "tempfile.TemporaryDirectory[str]":
    """A temporary folder on the disk of the build, since /tmp may be in memory."""
    return tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD)


def build_program(source: Word, *flags: Word, name: str = "", compiler: Sequence[Word] = ("c++",)) -> Path:
    """Compiles `source`, a path from the checkout's root, with -O1 -g and then `flags`."""
    program = BUILD / "bench-programs" / (name or Path(str(source)).stem)
    program.parent.mkdir(exist_ok=True)
    command = [*compiler, "-std=c++20", "-O1", "-g", source, "-o", program, *flags, "-pthread"]
    subprocess.run(list(map(str, command)), cwd=ROOT, check=True)
    return program


def build_target(target: str) -> None:
    subprocess.run(["cmake", "--build", BUILD, "--target", target], check=True, stdout=subprocess.DEVNULL)


def measure(
    command: Sequence[Word],
    *,
    expect: Iterable[int] = (0,),
    env: Mapping[str, str] | None = None,
    stdin: Word = os.devnull,
) -> Measurement:
    """Runs a command to its end. Raises unless its exit code is among `expect`."""
    with (
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        tempfile.NamedTemporaryFile("r") as memory,
        open(str(stdin), "rb") as source,
    ):
        # A child's peak memory starts from its parent's, so a small process stands between Python and it.
        words = ["time", "--quiet", "--format=%M", f"--output={memory.name}", *map(str, command)]
        start = time.perf_counter()
        child = subprocess.Popen(
            words, stdin=source, stdout=out, stderr=err, env={**os.environ, **(env or {})}
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        text = out.read().decode(errors="replace")
        if child.returncode not in expect:
            problem = err.read().decode(errors="replace")
            raise RuntimeError(f"{' '.join(words[4:])} exited with {child.returncode}\n{text}\n{problem}")
        peak_mb = int(memory.read()) * 1024 / 1e6
        return Measurement(wall, usage.ru_utime + usage.ru_stime, peak_mb, child.returncode, text)


def reweave(verb: str, *arguments: Word, archive: Word = "", expect: Iterable[int] = (0,)) -> Measurement:
    """Measures `reweave VERB --json ARGUMENTS`, by default with a fresh archive."""
    with scratch() as fresh:
        return measure([REWEAVE, verb, "--json", "--archive", archive or fresh, *arguments], expect=expect)


def interleave(contenders: Mapping[str, Callable[[], Value]], rounds: int = 5) -> dict[str, list[Value]]:
    """Calls each contender once a round, so that a change in the machine's load falls on all of them."""
    results: dict[str, list[Value]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return results


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, ready for the docs."""
    cells = [list(header), *([show(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print(end="", flush=True)


def print_ratios(title: str, unit: str, samples: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Prints each contender's median and range, and returns the ratios of the medians to the first one."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    first = next(iter(medians))
    ratios = {name: median / medians[first] for name, median in medians.items()}
    rows = [
        (name, medians[name], f"{show(min(values))} to {show(max(values))}", f"{ratios[name]:.2f}x")
        for name, values in samples.items()
    ]
    print_table(title, ["", unit, "range", f"against {first}"], rows)
    return ratios


def show(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def target(met: bool, text: str) -> str:
    """A table cell for a target, such as "under 100 ms: met"."""
    return f"{text}: {'met' if met else 'MISSED'}"
