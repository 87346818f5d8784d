"""What recording costs: space, the rate of a campaign, the time to look things up, and memory."""

import statistics
from functools import partial
from pathlib import Path

from common import Word, build_program, interleave, print_ratios, print_table, reweave, scratch, target

RECORDINGS = 100_000
STEPS = 10_000_000


def size_of(archive: Word) -> int:
    return (Path(str(archive)) / "data.mdb").stat().st_size


def rate_of_recording(program: Path) -> None:
    runs = 5000

    def rate(*options: Word) -> float:
        return (
            runs / reweave("run", "--seed", 1, "--jobs", 1, "--runs", runs, *options, "--", program, 8).wall
        )

    samples = interleave({"default": partial(rate), "--record all": partial(rate, "--record", "all")})
    ratios = print_ratios("A campaign of short runs, with one job", "runs/s", samples)
    print("\n" + target(ratios["--record all"] >= 0.7, "--record all keeps 70% of the rate"))


def large_archive(program: Path) -> None:
    with scratch() as archive:
        first = reweave(
            "run", "--seed", 1, "--runs", RECORDINGS, "--record", "all", "--", program, 8, archive=archive
        )
        reweave("run", "--seed", 1, "--runs", 10, "--record", "all", "--", program, 123, archive=archive)
        stored = reweave("list", archive=archive).json()
        if len(stored) < RECORDINGS:
            raise RuntimeError(f"only {len(stored)} of {RECORDINGS} runs were stored")

        queries = {
            "show ID": ["show", first.json()["id"][:10]],
            "list --test TEXT": ["list", "--test", "long_run 123"],
            "list --verdict deadlock": ["list", "--verdict", "deadlock"],
            "list --before DATE": ["list", "--before", "2020-01-01"],
        }
        results = interleave(
            {name: partial(reweave, *words, archive=archive) for name, words in queries.items()}, 9
        )
        times = {name: 1000 * statistics.median(one.wall for one in taken) for name, taken in results.items()}
        rows = [(name, time, target(time < 100, "under 100 ms")) for name, time in times.items()]
        print_table(
            f"An archive of {len(stored):,} recordings, in the page cache", ["", "ms", "target"], rows
        )

        steps = sum(recording["steps"] for recording in stored)
        size = size_of(archive)
        row = (steps / len(stored), size / len(stored), size / steps, target(size <= 8 * steps, "at most 8"))
        print_table("Its size on disk", ["steps a run", "bytes a run", "bytes a step", "target"], [row])


def long_run(program: Path) -> None:
    options = ["--seed", "1", "--runs", "1", "--strategy", "random", "--", str(program)]
    steps_a_round = reweave("run", *options, 10_000).json()["steps"] / 10_000
    with scratch() as archive:
        recorded = reweave("run", *options, round(1.001 * STEPS / steps_a_round), archive=archive)
        run = recorded.json()
        replayed = reweave("replay", run["id"], archive=archive)
        if replayed.json()["trace_hash"] != run["trace_hash"]:
            raise RuntimeError("the replay differs from the recording")
        rows = [
            (name, taken.wall, taken.peak_mb, target(taken.peak_mb < 300, "under 300 MB"))
            for name, taken in {"run": recorded, "replay": replayed}.items()
        ]
        print_table(
            f"One run of {run['steps']:,} steps", ["", "seconds", "MB, largest process", "target"], rows
        )
        density = size_of(archive) / run["steps"]
        print(f"\n{density:.2f} bytes a step on disk; {target(density <= 8, 'at most 8')}")


def main() -> None:
    program = build_program("bench/programs/long_run.cpp")
    rate_of_recording(program)
    long_run(program)
    large_archive(program)


if __name__ == "__main__":
    main()
