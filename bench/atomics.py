"""What the steps at locked instructions cost a program that does little but copy shared_ptrs."""

import statistics
from functools import partial
from pathlib import Path

from common import Word, build_program, interleave, print_table, reweave, target

RUNS = 1000
COPIES = (1_000, 10_000, 100_000)
MOST_SLOWDOWN = 2


def microseconds_a_run(program: Path, copies: int, owner: str, *flags: Word) -> float:
    result = reweave("run", "--runs", RUNS, "--seed", 1, "--jobs", 1, *flags, "--", program, copies, owner)
    return result.cpu * 1e6 / int(result.json()["runs"])


def main() -> None:
    program = build_program("bench/programs/shared_pointers.cpp", "-O2")
    rows = []
    for owner in ("private", "shared"):
        for copies in COPIES:
            campaign = partial(microseconds_a_run, program, copies, owner)
            samples = interleave({"off": partial(campaign, "--without", "atomics"), "on": campaign}, rounds=3)
            off, on = statistics.median(samples["off"]), statistics.median(samples["on"])
            met = target(on <= MOST_SLOWDOWN * off, f"at most {MOST_SLOWDOWN}x")
            rows.append((owner, f"{copies:,}", off, on, f"{on / off:.2f}x", met))
    header = ["Object", "Copies by each thread", "`--without atomics`", "Default", "Ratio", "Target"]
    print_table("Microseconds of CPU time a run", header, rows)


if __name__ == "__main__":
    main()
