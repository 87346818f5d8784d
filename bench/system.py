"""The CPU time of one run of pigz under reweave, against a native one."""

import random
from pathlib import Path

from common import Word, interleave, measure, print_ratios, reweave, scratch, target

# Each campaign also repeats its first run, to check that it is deterministic.
FEW_RUNS = 2
MANY_RUNS = 12


def write_text(path: Path, size: int) -> None:
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlu", k=generator.randint(2, 9))) for _ in range(5000)]
    path.write_text(" ".join(generator.choices(words, k=size // 6))[:size])


def campaign_cpu(command: list[Word], runs: int) -> float:
    result = reweave("run", "--runs", runs, "--jobs", 1, "--seed", 1, "--", *command)
    if result.json()["runs"] != runs or result.json()["tasks"] < 2:
        raise RuntimeError(f"the campaign explored too little: {result.out}")
    return result.cpu


def main() -> None:
    with scratch() as folder:
        text = Path(folder) / "text"
        write_text(text, 4_000_000)
        command: list[Word] = ["pigz", "-p", 4, "-c", text]
        runs = MANY_RUNS - FEW_RUNS
        samples = interleave(
            {
                "native": lambda: 1000 * sum(measure(command).cpu for _ in range(runs)) / runs,
                "reweave": lambda: (
                    1000 * (campaign_cpu(command, MANY_RUNS) - campaign_cpu(command, FEW_RUNS)) / runs
                ),
            },
            rounds=3,
        )
    ratios = print_ratios("One run of pigz -p 4 on 4 MB of text", "ms of CPU", samples)
    print("\n" + target(ratios["reweave"] <= 1.2, "at most 1.2x native"))


if __name__ == "__main__":
    main()
