"""Exhaustive search: its time against Relacy's full search, and how many runs it needs."""

import statistics
from pathlib import Path

from common import (
    LIBRARY,
    REWEAVE,
    Measurement,
    build_program,
    measure,
    print_table,
    reweave,
    scratch,
    target,
)

RELACY_SECONDS = 60
TRACES = {("readers", 13): 8192, ("lastzero", 10): 3328, ("indexer", 15): 4096}
SEARCH = ["--strategy", "exhaustive", "--runs", "1000000"]


def through_library(traces: Path, readers: int) -> Measurement:
    with scratch() as archive:
        taken = measure([traces, "readers", readers, "library"], env={"REWEAVE_ARCHIVE": archive})
    if taken.json() != {"runs": 2**readers, "exhausted": True}:
        raise RuntimeError(f"readers({readers}) gave {taken.out}")
    return taken


def against_relacy(traces: Path) -> None:
    rows = []
    ratio = 0.0
    for readers in (4, 7, 13):
        # Relacy switches fibers with _longjmp, which a fortified libc rejects.
        flags = ["-std=c++11", "-O2", "-U_FORTIFY_SOURCE", "-w", f"-DREADERS={readers}"]
        relacy = build_program("bench/programs/relacy_readers.cpp", *flags)
        before = [through_library(traces, readers).wall for _ in range(3)]
        theirs = measure([relacy, RELACY_SECONDS])
        ours = statistics.median(before + [through_library(traces, readers).wall for _ in range(3)])
        ratio = ours / theirs.wall
        runs = f"{theirs.json()['runs']:,}" + ("" if theirs.json()["exhausted"] else ", unfinished")
        rows.append((f"readers({readers})", f"{2**readers:,}", ours, runs, theirs.wall, f"{ratio:.3g}x"))
    print_table(
        "To exhaust a test through the library, with one job",
        ["", "reweave runs", "seconds", "Relacy runs", "seconds", "time against Relacy"],
        rows,
    )
    print("\n" + target(ratio < 0.1, "readers(13) in under a tenth of Relacy's time"))


def known_counts(traces: Path) -> None:
    rows = []
    for (name, size), count in TRACES.items():
        alone, both = (
            reweave("run", *SEARCH, "--jobs", jobs, "--", traces, name, size, "library") for jobs in (1, 2)
        )
        if any(taken.json()["runs"] != count or not taken.json()["exhausted"] for taken in (alone, both)):
            raise RuntimeError(f"{name}({size}) was not exhausted in {count} runs")
        abandoned = alone.json()["abandoned"]
        rows.append((f"{name}({size})", f"{count:,}", f"{abandoned:,}", alone.wall, both.wall, alone.peak_mb))
    print_table(
        "Programs with a known number of orders",
        ["", "completed", "abandoned", "seconds, 1 job", "seconds, 2 jobs", "peak MB"],
        rows,
    )


def philosophers() -> None:
    plain = build_program("tests/exhaustive/programs/plain.cpp")
    bounds: list[list[str]] = [[], ["--max-preemptions", "1"]]
    rows = []
    for words, verdict in ((["philosophers"], "deadlock"), (["philosophers", "fixed"], "pass")):
        for bound in bounds:
            found = reweave("run", *SEARCH, *bound, "--jobs", 1, "--", plain, *words, expect=(0, 1)).json()
            if found["verdict"] != verdict:
                raise RuntimeError(f"{' '.join(words)} gave {found['verdict']}")
            rows.append((" ".join(words + bound), verdict, found["runs"], found["abandoned"]))
    print_table("Five philosophers", ["", "verdict", "completed", "abandoned"], rows)


def main() -> None:
    source = "tests/exhaustive/programs/traces.cpp"
    traces = build_program(source, *LIBRARY, compiler=(REWEAVE, "cc", "c++"))
    against_relacy(traces)
    known_counts(traces)
    philosophers()


if __name__ == "__main__":
    main()
