"""How fast `reweave run` explores a small program, against launching it natively in a loop."""

import subprocess
import time
from pathlib import Path

from common import (
    REWEAVE,
    Word,
    build_program,
    interleave,
    measure,
    print_ratios,
    print_table,
    reweave,
    scratch,
    target,
)

RUNS = 4000
LONG_CAMPAIGN = 1_000_000


def native_rate(launcher: Path, program: Path) -> float:
    return RUNS / measure([launcher, RUNS, program]).wall


def campaign_rate(program: Path, *flags: Word) -> float:
    result = reweave("run", "--runs", RUNS, "--seed", 1, *flags, "--", program)
    return int(result.json()["runs"]) / result.wall


def supervisor_peak_mb(program: Path) -> float:
    """The supervisor's own high-water mark, read until it ends."""
    peak = 0.0
    with scratch() as archive:
        command = [REWEAVE, "run", "--archive", archive, "--runs", LONG_CAMPAIGN, "--", program]
        child = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        while child.poll() is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1]) * 1024 / 1e6
            time.sleep(0.1)
    if child.returncode != 0:
        raise RuntimeError(f"the long campaign exited with {child.returncode}")
    return peak


def main() -> None:
    program = build_program("examples/bugs/pool_lost_wakeup.cpp", "-DFIXED", name="pool_fixed")
    launcher = build_program("bench/programs/launch_loop.cpp")
    samples = interleave(
        {
            "native": lambda: native_rate(launcher, program),
            "--jobs 1": lambda: campaign_rate(program, "--jobs", 1),
            "--jobs 2": lambda: campaign_rate(program, "--jobs", 2),
            "--jobs 1 --strategy random": lambda: campaign_rate(program, "--jobs", 1, "--strategy", "random"),
        }
    )
    ratios = print_ratios("The fixed pool_lost_wakeup", "runs a second", samples)
    one = ratios["--jobs 1"]
    rows = [
        (name, f"{ratio:.2f}x", target(ratio >= least, f"at least {least}x"))
        for name, ratio, least in [
            ("one job against native", one, 2),
            ("two jobs against one", ratios["--jobs 2"] / one, 1.7),
            ("the default against random", one / ratios["--jobs 1 --strategy random"], 0.5),
        ]
    ]
    print_table("Targets", ["", "measured", "target"], rows)
    peak = supervisor_peak_mb(program)
    print(
        f"\nThe supervisor over {LONG_CAMPAIGN:,} runs: {peak:.0f} MB. {target(peak < 100, 'Under 100 MB')}"
    )


if __name__ == "__main__":
    main()
