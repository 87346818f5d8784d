"""The race detector's CPU time against ThreadSanitizer's, and its memory against the native program's.

reweave's figures are those of `reweave replay`, which makes one run and keeps whole stacks, and of one run
of a search. A campaign repeats its first run as a check, so that is the difference between two campaigns.
"""

import statistics
import sys
from collections.abc import Sequence

from common import (
    REWEAVE,
    Measurement,
    build_program,
    interleave,
    measure,
    print_table,
    reweave,
    scratch,
    target,
)

SOURCE = "bench/programs/memory_heavy.cpp"
WORKLOADS = ["sort", "stencil", "lookup", "maps", "buffers"]
COMPILERS = ["g++", "clang++"]
ROUNDS = 3
MOST_CPU = 1.5
MOST_MEMORY = 10


def cpu(samples: Sequence[Measurement]) -> float:
    return statistics.median(sample.cpu for sample in samples)


def peak(samples: Sequence[Measurement]) -> float:
    return statistics.median(sample.peak_mb for sample in samples)


def compare(compiler: str, workloads: Sequence[str]) -> None:
    native = build_program(SOURCE, "-O2", name="memory_native", compiler=[compiler])
    sanitized = build_program(SOURCE, "-O2", "-fsanitize=thread", name="memory_tsan", compiler=[compiler])
    ours = build_program(SOURCE, "-O2", name="memory_reweave", compiler=[REWEAVE, "cc", compiler])

    def row(workload: str) -> list[object]:
        def campaign(runs: int) -> Measurement:
            return reweave("run", "--runs", runs, "--jobs", 1, "--seed", 1, "--", ours, workload)

        with scratch() as archive:
            first = reweave(
                "run", "--runs", 1, "--record", "all", "--", ours, workload, archive=archive
            ).json()
            if first["level"] != "instrumented" or first["output"] != measure([native, workload]).out:
                raise RuntimeError(f"{workload} gave a wrong result under reweave: {first}")
            samples = interleave(
                {
                    "native": lambda: measure([native, workload]),
                    # ThreadSanitizer needs its own layout of the address space.
                    "tsan": lambda: measure(["setarch", "-R", sanitized, workload]),
                    "replay": lambda: reweave("replay", first["id"], archive=archive),
                    "one": lambda: campaign(1),
                    "three": lambda: campaign(3),
                },
                ROUNDS,
            )
        peer = cpu(samples["tsan"])
        search = (cpu(samples["three"]) - cpu(samples["one"])) / 2 / peer
        replay = cpu(samples["replay"]) / peer
        memory = max(peak(samples["three"]), peak(samples["replay"])) / peak(samples["native"])
        return [
            workload,
            cpu(samples["native"]),
            peer,
            f"{search:.2f}x",
            f"{replay:.2f}x",
            target(max(search, replay) <= MOST_CPU, f"{MOST_CPU}x"),
            peak(samples["native"]),
            f"{peak(samples['tsan']) / peak(samples['native']):.1f}x",
            f"{memory:.1f}x",
            target(memory <= MOST_MEMORY, f"{MOST_MEMORY}x"),
        ]

    print_table(
        f"Race detection with {compiler} -O2: CPU time against ThreadSanitizer, peak memory against native",
        ["", "native s", "TSan s", "search", "replay", "target", "native MB", "TSan", "reweave", "target"],
        map(row, workloads),
    )


def main(words: Sequence[str]) -> None:
    """The words may name compilers and workloads to keep to."""
    for compiler in [word for word in words if word in COMPILERS] or COMPILERS:
        compare(compiler, [word for word in words if word in WORKLOADS] or WORKLOADS)


if __name__ == "__main__":
    main(sys.argv[1:])
