"""How many runs each strategy needs to find each example bug, and how far the default's finds shrink."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import REWEAVE, Measurement, Word, build_program, measure, print_table, scratch, show, target

SEEDS = range(1, 21)
STRATEGIES = ["portfolio", "guided", "surw", "pct", "pos", "sticky", "random"]
# A strategy other than the default gets this many runs for each seed, and is given up on once this many
# seeds have found nothing. Otherwise the hopeless ones would take hours.
RUNS = 2000
MOST_MISSES = 2
DEFAULT_RUNS = 200_000
SHRUNK = {"leveldb_compact", "stages", "mixed_state", "pool_lost_wakeup", "free_list_aba"}


@dataclass(frozen=True)
class Case:
    name: str  # A file's stem, and after @ its size or variant.
    instrumented: bool = False
    build: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    must: int = 0
    aim: int = 0

    def compile(self) -> Path:
        stem = self.name.partition("@")[0]
        folder = "examples" if stem == "leveldb_compact" else "examples/bugs"
        compiler: list[Word] = [REWEAVE, "cc", "c++"] if self.instrumented else ["c++"]
        return build_program(f"{folder}/{stem}.cpp", *self.build, name=self.name, compiler=compiler)


BRIEFLY = ("--hang-timeout", "50ms")
CASES = [
    Case("mixed_state@10", instrumented=True, build=("-DN=10",), must=17, aim=6),
    Case("mixed_state@100", instrumented=True, build=("-DN=100",), must=194, aim=6),
    Case("stages@10", build=("-DN=10",)),
    Case("stages@100", build=("-DN=100",), must=454, aim=56),
    Case("philosophers", must=15, aim=3),
    Case("leveldb_compact", build=("-lleveldb",), must=50, aim=15),
    Case("semaphore_oversleep", instrumented=True, must=10_000, aim=1000),
    Case("pool_lost_wakeup"),
    Case("table_lock_order"),
    Case("notify_after_destroy"),
    Case("continuation_twice"),
    Case("signal_before_count"),
    Case("sleep_as_sync"),
    Case("asio_cancelled_timer"),
    Case("free_list_aba", instrumented=True),
    Case("mailbox_freed", instrumented=True),
    Case("contention_counter", instrumented=True),
    Case("stdin_reader", flags=BRIEFLY),
    Case("outside_holds_clock", flags=(*BRIEFLY, "--clock", "strict")),
    Case("spin_forever@yield", flags=BRIEFLY),
    Case("spin_forever@busy", instrumented=True, build=("-DBUSY",), flags=BRIEFLY),
]


def hunt(case: Case, program: Path, seed: int, *flags: Word) -> Measurement:
    """One campaign with a fresh archive, whose standard input is open and silent."""
    reader, writer = os.pipe()
    try:
        with scratch() as archive:
            options: list[Word] = ["--archive", archive, "--jobs", 1, "--seed", seed, *case.flags, *flags]
            command: list[Word] = [REWEAVE, "run", "--json", *options, "--", program]
            return measure(command, expect=(0, 1), stdin=f"/dev/fd/{reader}")
    finally:
        os.close(reader)
        os.close(writer)


def mean_runs(case: Case, program: Path, strategy: str) -> tuple[float, str]:
    """The mean, infinite if a seed missed the bug, and its cell in the table."""
    budget = DEFAULT_RUNS if strategy == STRATEGIES[0] else RUNS
    results: list[Any] = []
    misses = 0
    for seed in SEEDS:
        results.append(
            hunt(case, program, seed, "--no-shrink", "--strategy", strategy, "--runs", budget).json()
        )
        misses += results[-1]["verdict"] == "pass"
        if misses == MOST_MISSES:
            return float("inf"), "-"
    mean = float(statistics.mean(result["runs"] for result in results))
    return (float("inf"), show(mean) + "*") if misses else (mean, show(mean))


def search_row(case: Case, program: Path) -> list[str]:
    means = [mean_runs(case, program, strategy) for strategy in STRATEGIES]
    goals = [("must", case.must), ("aim", case.aim)] if case.must else []
    verdicts = ", ".join(target(means[0][0] <= most, f"{word} {most:,}") for word, most in goals)
    return [case.name, *(cell for _, cell in means), verdicts]


def shrink_row(case: Case, program: Path) -> list[object]:
    whole = [hunt(case, program, seed, "--runs", DEFAULT_RUNS, "--no-shrink") for seed in SEEDS]
    shrunk = [hunt(case, program, seed, "--runs", DEFAULT_RUNS) for seed in SEEDS]
    after = [result.json()["preemptions"] for result in shrunk]
    seconds = max(result.wall - plain.wall for result, plain in zip(shrunk, whole, strict=True))
    before = statistics.median(result.json()["preemptions"] for result in whole)
    met = target(max(after) <= 4 and seconds <= 5, "at most 4 within 5 s")
    return [case.name, before, statistics.median(after), max(after), seconds, met]


def main() -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        programs = dict(zip(CASES, pool.map(Case.compile, CASES), strict=True))
        rows = list(pool.map(search_row, CASES, programs.values()))
    print_table(
        f"Mean runs to the first bug, over {len(SEEDS)} seeds", ["", *STRATEGIES, "portfolio's target"], rows
    )
    print(
        f"\n*: one seed found nothing in {RUNS:,} runs, and counts as that many. -: {MOST_MISSES} seeds did."
    )
    print_table(
        "Preemptions before and after shrinking, over the same seeds",
        ["", "median before", "median after", "most after", "most seconds", "target"],
        [shrink_row(case, programs[case]) for case in CASES if case.name.partition("@")[0] in SHRUNK],
    )


if __name__ == "__main__":
    main()
