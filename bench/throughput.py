"""How fast `reweave run` explores a program, against launching it natively in a loop."""

import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from common import (
    REWEAVE,
    Measurement,
    build_program,
    interleave,
    measure,
    print_ratios,
    print_table,
    reweave,
    scratch,
    target,
)

ROUNDS = 3
TWO_JOB_RUNS = 60_000
LONG_CAMPAIGN = 1_000_000
# Growth in the second half of the long campaign that still counts as flat.
MOST_GROWTH_MB = 5


@dataclass(frozen=True)
class Workload:
    name: str
    program: Path
    runs: int
    launches: int
    least_ratio: int


def campaign(program: Path, runs: int, jobs: int) -> Measurement:
    result = reweave("run", "--runs", runs, "--seed", 1, "--jobs", jobs, "--", program)
    if result.json()["runs"] != runs:
        raise RuntimeError(f"{program.name} made {result.json()['runs']} runs of {runs}")
    return result


def against_native(launcher: Path, work: Workload) -> float:
    samples = interleave(
        {
            "native": lambda: work.launches / measure([launcher, work.launches, work.program]).cpu,
            "reweave": lambda: work.runs / campaign(work.program, work.runs, 1).cpu,
        },
        ROUNDS,
    )
    return print_ratios(f"{work.name}, {work.runs:,} runs", "runs a CPU second", samples)["reweave"]


def two_jobs_against_one(program: Path) -> float:
    samples = interleave(
        {
            "--jobs 1": lambda: TWO_JOB_RUNS / campaign(program, TWO_JOB_RUNS, 1).wall,
            "--jobs 2": lambda: TWO_JOB_RUNS / campaign(program, TWO_JOB_RUNS, 2).wall,
        },
        ROUNDS,
    )
    return print_ratios(f"Jobs, {TWO_JOB_RUNS:,} runs", "runs a second", samples)["--jobs 2"]


def tree_mb(process: int) -> float:
    """The proportional memory of a process and its descendants. Those that end meanwhile count as 0."""
    try:
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        children = [
            int(child)
            for task in Path(f"/proc/{process}/task").iterdir()
            for child in (task / "children").read_text().split()
        ]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return own * 1024 / 1e6 + sum(map(tree_mb, children))


def memory_by_half(program: Path) -> tuple[float, float]:
    """The most that all of a long campaign's processes hold in its first half, and in its second."""
    readings = []
    with scratch() as archive:
        command = [REWEAVE, "run", "--archive", archive, "--runs", LONG_CAMPAIGN, "--", program]
        child = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        while child.poll() is None:
            readings.append(tree_mb(child.pid))
            time.sleep(0.2)
    if child.returncode != 0:
        raise RuntimeError(f"the long campaign exited with {child.returncode}")
    return max(readings[: len(readings) // 2]), max(readings[len(readings) // 2 :])


def main() -> None:
    pool = build_program("examples/bugs/pool_lost_wakeup.cpp", "-DFIXED", name="pool_fixed")
    gtest = build_program("bench/programs/small_gtest.cpp", "-lgtest", "-lgtest_main")
    fixture = build_program("bench/programs/heavy_fixture.cpp")
    launcher = build_program("bench/programs/launch_loop.cpp")
    ratios: list[tuple[str, float, float]] = [
        (f"{work.name} against native", against_native(launcher, work), work.least_ratio)
        for work in [
            Workload("The fixed pool_lost_wakeup", pool, runs=20_000, launches=600, least_ratio=20),
            Workload("A GoogleTest with eight threads", gtest, runs=10_000, launches=400, least_ratio=12),
            Workload("A fixture of 200 MB", fixture, runs=300, launches=6, least_ratio=30),
        ]
    ]
    ratios.append(("Two jobs against one", two_jobs_against_one(pool), 1.7))
    rows = [
        (name, f"{ratio:.2f}x", target(ratio >= least, f"at least {least}x")) for name, ratio, least in ratios
    ]
    print_table("Targets", ["", "measured", "target"], rows)
    first, second = memory_by_half(pool)
    print(
        f"\nAll processes over {LONG_CAMPAIGN:,} runs: at most {first:.0f} MB in the first half, "
        f"and {second:.0f} MB in the second. {target(second - first < MOST_GROWTH_MB, 'Flat')}"
    )


if __name__ == "__main__":
    main()
