"""What weak memory costs: the CPU time of a campaign against the same one with `--memory sc`."""

import statistics

from common import REWEAVE, build_program, interleave, print_table, reweave, target

SOURCE = "bench/programs/atomics_heavy.cpp"
WORKLOADS = ["counter", "lock", "fences", "queue"]
RUNS = 100
ROUNDS = 3
MOST_SLOWDOWN = 1.3


def main() -> None:
    program = build_program(SOURCE, "-O2", name="atomics_heavy", compiler=[REWEAVE, "cc", "g++"])

    def row(workload: str) -> list[object]:
        def cpu(model: str) -> float:
            flags = ["--runs", str(RUNS), "--jobs", "1", "--seed", "1", "--memory", model]
            return reweave("run", *flags, "--", program, workload).cpu

        samples = interleave({"sc": lambda: cpu("sc"), "weak": lambda: cpu("weak")}, ROUNDS)
        latest, weak = (statistics.median(samples[model]) for model in ("sc", "weak"))
        ratio = weak / latest
        return [workload, latest, weak, f"{ratio:.2f}x", target(ratio <= MOST_SLOWDOWN, f"{MOST_SLOWDOWN}x")]

    print_table(f"CPU seconds for {RUNS} runs", ["", "sc", "weak", "ratio", "target"], map(row, WORKLOADS))


if __name__ == "__main__":
    main()
