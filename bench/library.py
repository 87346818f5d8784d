"""reweave::explore against Relacy, Go's testing/synctest and native threads; then how it scales.

reweave is timed from outside, so its figures include starting the supervisor and storing a recording. The
peers time their own loops.
"""

import os
import shutil
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import (
    BUILD,
    LIBRARY,
    ROOT,
    Measurement,
    Word,
    build_program,
    interleave,
    measure,
    print_table,
    scratch,
    target,
)

MIB_PER_MB = 1e6 / 2**20
# Each workload's runs in a sample, its test in synctest_test.go, and the target against the fastest peer.
WORKLOADS = {
    "counter": (1_000_000, "Counter", 2),
    "pingpong": (5000, "Pingpong", 2),
    "sweeper": (6000, "Sweeper", 3),
    "crowd": (10, "Crowd10k", 1),
}
PEERS = ["Relacy", "synctest", "native"]


def build_synctest() -> Path | None:
    go = shutil.which("go")
    if go is None:
        print("Leaving out synctest: there is no go on PATH (micromamba create -n go -c conda-forge go).")
        return None
    program = BUILD / "bench-programs" / "synctest"
    command: list[str | Path] = [go, "test", "-c", "-o", program, "synctest_test.go"]
    if subprocess.run(command, cwd=ROOT / "bench/peers", check=False).returncode != 0:
        print("Leaving out synctest: it needs Go 1.26 or later.")
        return None
    return program


def explore(program: Path, *arguments: Word) -> Measurement:
    with scratch() as archive:
        return measure([program, *arguments], env={"REWEAVE_ARCHIVE": archive})


def seconds_per_warm_run(program: Path, workload: str, runs: int, *size: Word) -> float:
    """Leaves out what a campaign of one run costs: mostly making the tasks' stacks."""
    cold = explore(program, workload, 1, *size).cpu
    return (explore(program, workload, runs + 1, *size).cpu - cold) / runs


def own_rate(program: Path, workload: str, runs: int) -> float:
    if workload == "crowd":
        return 1 / seconds_per_warm_run(program, workload, runs)
    return runs / explore(program, workload, runs).cpu


def peer_rate(*command: Word) -> float:
    """The third word of a peer's first line is its runs per CPU second."""
    return float(measure(command, env={"GOMAXPROCS": "1"}).out.split()[2])


def compare(program: Path) -> None:
    relacy = build_program("bench/peers/relacy.cpp", "-std=c++11", "-O2", "-U_FORTIFY_SOURCE", "-w")
    native = build_program("bench/peers/native.cpp", "-O2")
    synctest = build_synctest()
    rows = []
    for workload, (runs, go_test, wanted) in WORKLOADS.items():
        contenders: dict[str, Callable[[], float]] = {"reweave": partial(own_rate, program, workload, runs)}
        if workload in ("counter", "pingpong"):
            contenders["Relacy"] = partial(peer_rate, relacy, workload)
            contenders["native"] = partial(peer_rate, native, workload)
        if synctest:
            contenders["synctest"] = partial(peer_rate, synctest, f"-test.run={go_test}$")
        rates = {name: statistics.median(samples) for name, samples in interleave(contenders).items()}
        row: list[object] = [workload, rates["reweave"], *(rates.get(peer, "-") for peer in PEERS)]
        fastest = max(rates.get(peer, 0) for peer in PEERS)
        ratio = rates["reweave"] / fastest if fastest else None
        rows.append(row + ([f"{ratio:.2f}x", target(ratio >= wanted, f"{wanted}x")] if ratio else ["-", "-"]))
    print_table("Runs per CPU second", ["workload", "reweave", *PEERS, "against the fastest", "target"], rows)


def scale(program: Path) -> None:
    rows = []
    for what, workload, size, runs in [
        ("steps", "pingpong", 1000, 3000),
        ("steps", "counter", 1000, 3000),
        ("tasks", "crowd", 100, 900),
        ("tasks", "crowd", 1000, 100),
    ]:
        samples = interleave(
            {
                "small": partial(seconds_per_warm_run, program, workload, runs, size),
                "large": partial(seconds_per_warm_run, program, workload, runs // 10, size * 10),
            },
            rounds=3,
        )
        ratio = statistics.median(samples["large"]) / statistics.median(samples["small"])
        growth = f"{workload}, {size:,} to {size * 10:,}"
        rows.append((what, growth, f"{ratio:.1f}x", target(ratio <= 12, "12x")))
    print_table("Ten times the work", ["of", "workload", "time of a run", "target"], rows)


def memory(program: Path) -> None:
    crowd, few, many = (
        explore(program, *arguments).peak_mb * MIB_PER_MB
        for arguments in [("crowd", 5), ("counter", 1_000_000), ("counter", 10_000_000)]
    )
    rows = [
        ("crowd", crowd, target(crowd < 250, "under 250")),
        ("counter, a million runs", few, ""),
        ("counter, ten million runs", many, target(many < few * 1.1, "flat")),
    ]
    print_table("Peak memory of the largest process", ["workload", "MiB", "target"], rows)


def main() -> None:
    for name in [name for name in os.environ if name.startswith("REWEAVE_")]:
        del os.environ[name]
    program = build_program("bench/programs/bubbles.cpp", "-O2", *LIBRARY)
    compare(program)
    scale(program)
    memory(program)


if __name__ == "__main__":
    main()
