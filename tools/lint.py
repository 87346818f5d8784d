"""Checks C++, Python and shell sources. Run it as `./dev lint`, which installs the tools.

clang-tidy spends most of its time in system headers, so files with the same flags are checked together, as
one translation unit. A file that passed is not checked again until it, a header of ours that it includes,
its flags, the checks or the tool change.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import layers

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reweave" / "tidy"
INCLUDE_ROOTS = [ROOT, ROOT / "engine" / "include", BUILD / "generated"]
INCLUDE = re.compile(rb'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
# For sources that CMake does not compile itself, such as examples and benchmarks' programs.
DEFAULT_FLAGS = (
    "-xc++",
    "-std=c++20",
    *(f"-I{root}" for root in INCLUDE_ROOTS[:2]),
    f"-isystem{INCLUDE_ROOTS[2]}",
)
GCC_ONLY = re.compile(
    r"-W(?!p,).*|-fno-gnu-unique|-mtls-dialect=.*|-f(no-)?(tree|ipa|lifetime|lto|fat-lto).*"
)
MAIN = re.compile(rb"^int main\(", re.MULTILINE)
DIAGNOSTIC = re.compile(r"^(.+?):\d+:\d+: error: ", re.MULTILINE)
# Larger batches save little more, and leave a core idle at the end.
BATCH = 16

Flags = tuple[str, ...]


def sources(paths: list[Path]) -> list[Path]:
    """The files under `paths` that git tracks or would track."""
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths],
        cwd=ROOT,
        text=True,
    )
    return sorted({ROOT / name for name in listing.split("\0") if (ROOT / name).is_file()})


@functools.cache
def included_by(file: Path) -> list[Path]:
    names = (name.decode() for name in INCLUDE.findall(file.read_bytes()))
    candidates = (folder / name for name in names for folder in [file.parent, *INCLUDE_ROOTS])
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def with_headers(file: Path) -> set[Path]:
    found, pending = set(), [file]
    while pending:
        current = pending.pop()
        if current not in found:
            found.add(current)
            pending += included_by(current)
    return found


def flags_by_file() -> dict[Path, Flags]:
    """CMake's flags for each source, less those that only GCC understands."""
    result: dict[Path, Flags] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        command = re.sub(r" -include \S*cmake_pch\S*| -o \S+ -c .*", "", entry["command"])
        flags = [flag for flag in shlex.split(command)[1:] if not GCC_ONLY.fullmatch(flag)]
        # With assertions on, their arguments are checked too.
        unit = Path(entry["file"]).resolve()
        for file in included_by(unit) if unit.parent.name == "Unity" else [unit]:
            result.setdefault(file, (*flags, "-UNDEBUG"))
    return result


@functools.cache
def tidy_version() -> bytes:
    return subprocess.check_output(["clang-tidy-19", "--version"])


@functools.cache
def gcc_headers() -> Flags:
    """Finds omp.h and the sanitizers' headers, which clang-tidy does not bring."""
    folder = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    # omp.h gives this attribute an argument, which only GCC accepts.
    return (f"-idirafter{folder}", "-D__malloc__(...)=__malloc__")


def fingerprint(file: Path, flags: Flags) -> str:
    inputs = with_headers(file)
    inputs |= {folder / ".clang-tidy" for source in inputs for folder in source.parents}
    inputs = {path for path in inputs if path.is_relative_to(ROOT) and path.is_file()}
    digest = hashlib.sha256(tidy_version())
    digest.update(repr([file, flags, sorted(inputs)]).replace(str(ROOT), "").encode())
    for path in sorted(inputs):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def clang_tidy(units: list[Path], flags: Flags) -> subprocess.CompletedProcess[str]:
    """Checks `units` as one translation unit."""
    others = [f"-include{unit}" for unit in units[:-1]]
    # That check would object to the batch itself.
    tool = ["clang-tidy-19", "--quiet", "--checks=-bugprone-suspicious-include"]
    return subprocess.run(
        [*tool, units[-1], "--", *flags, *others, *gcc_headers(), "-w", "-ferror-limit=0"],
        capture_output=True,
        text=True,
        errors="replace",
    )


def tidy_batch(units: list[Path], flags: Flags) -> bool:
    """Files that do not compile together are tried apart, since their private names may clash."""
    marks = {unit: PASSED / fingerprint(unit, flags) for unit in units}
    result = clang_tidy(units, flags)
    if result.returncode != 0:
        blamed = {Path(name).resolve() for name in DIAGNOSTIC.findall(result.stdout)}
        if len(units) == 1 or (blamed and "[clang-diagnostic-error]" not in result.stdout):
            print(result.stdout or result.stderr, end="", flush=True)
            for unit in units:
                if len(units) > 1 and not blamed & with_headers(unit):
                    marks[unit].touch()
            return False
        if blamed and blamed < set(units):
            again = [[unit for unit in units if unit in blamed]]
        else:
            again = [units[: len(units) // 2], units[len(units) // 2 :]]
        outcomes = [tidy_batch(batch, flags) for batch in again]
        if not all(outcomes):
            return False
    for mark in marks.values():
        mark.touch()
    return True


def units_covering(files: list[Path]) -> list[Path]:
    """Each source among `files`, and for each header some source that includes it."""
    units = [file for file in files if file.suffix == ".cpp"]
    covered = {header for unit in units for header in with_headers(unit)}
    for header in (file for file in files if file.suffix == ".h"):
        if header not in covered:
            users = (unit for unit in sources([]) if unit.suffix == ".cpp" and header in with_headers(unit))
            units.append(next(users, header))
            covered |= with_headers(units[-1])
    return units


def tidy(files: list[Path]) -> bool:
    known_flags = flags_by_file()
    groups: dict[tuple[Flags, Path], list[Path]] = {}
    for unit in units_covering(files):
        flags = known_flags.get(unit, DEFAULT_FLAGS)
        if not (PASSED / fingerprint(unit, flags)).exists():
            checks = next(folder for folder in unit.parents if (folder / ".clang-tidy").exists())
            alone = unit not in known_flags or MAIN.search(unit.read_bytes())
            groups.setdefault((flags, unit if alone else checks), []).append(unit)
    batches = [
        (units[start : start + BATCH], flags)
        for (flags, _), units in groups.items()
        for start in range(0, len(units), BATCH)
    ]
    batches.sort(key=lambda batch: -len(batch[0]))
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda batch: tidy_batch(*batch), batches)))


def run(tool: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*tool, *map(str, files)], cwd=ROOT).returncode == 0


def is_shell(file: Path) -> bool:
    return file.suffix in (".sh", ".bash") or (not file.suffix and file.read_bytes().startswith(b"#!"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat files instead of checking their format")
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; by default, everything")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            parser.error(f"there is no {path}")

    files = sources([path.resolve() for path in arguments.paths])
    cpp = [file for file in files if file.suffix in (".cpp", ".h", ".c")]
    python = [file for file in files if file.suffix == ".py"]
    results = {
        "clang-format": run(
            ["clang-format-19", *(["-i"] if arguments.fix else ["--dry-run", "--Werror"])], cpp
        ),
        "ruff format": run(["ruff", "format", "--quiet", *([] if arguments.fix else ["--diff"])], python),
        "ruff check": run(["ruff", "check", "--quiet"], python),
        "mypy": run(["mypy", "--no-error-summary"], python),
        "shellcheck": run(["shellcheck"], [file for file in files if is_shell(file)]),
        "layers": layers.check(ROOT),
        "clang-tidy": tidy(cpp),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint: {', '.join(failed)} found problems" if failed else f"lint: {len(files)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
