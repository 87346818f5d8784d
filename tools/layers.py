"""Checks the product's structure.

- Its folders form no cycle, counting each `#include` as a dependency.
- In the engine, only engine/platform knows the processor, or the internals of glibc and libstdc++.
- Few of the engine's files have a global. The rest keep their state in the owners of engine/core/state.h.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

TREES = ("engine", "recorder", "report", "replay", "cli")
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)

PLATFORM_CODE = {
    "inline assembly": r"\b(?:asm|__asm|__asm__)\b",
    "a register": r"\b(?:REG_[A-Z]\w*|greg_t|gregs|fpregs|uc_mcontext)\b",
    "an x86 intrinsic": r"\b(?:__builtin_ia32\w*|__rdtscp?|_mm\d*_\w+|gnu::target)\b|\w+intrin\.h|\bcpuid\.h",
    "a private part of glibc": r"(?:\.|->)__[a-z]\w*|\b(?:__pthread_\w+_t|__libc_stack_end|_rtld_\w+)\b",
    "a private part of libstdc++": r"\b_M_\w+|\b_ZN?K?St\w+",
}
# The public headers are compiled into users' programs, which cannot include the engine's own.
MAY_KNOW_PLATFORM = (Path("engine/platform"), Path("engine/include"))

MOST_FILES_WITH_GLOBALS = 20

# For each folder, the folders that it uses, and one `#include` that shows it.
Graph = dict[Path, dict[Path, str]]


def sources(root: Path, tree: str) -> list[Path]:
    return [
        file.relative_to(root) for file in sorted((root / tree).rglob("*")) if file.suffix in (".h", ".cpp")
    ]


def code_of(file: Path) -> str:
    """The text without its comments, each of which leaves its line breaks."""
    return COMMENT_OR_STRING.sub(
        lambda match: "\n" * match[0].count("\n") if match[0].startswith("/") else match[0], file.read_text()
    )


def includes(root: Path) -> Iterator[tuple[Path, Path]]:
    for tree in TREES:
        for file in sources(root, tree):
            names = INCLUDE.findall((root / file).read_text())
            yield from ((file, Path(name)) for name in names if (root / name).is_file())


def graph_of(root: Path) -> Graph:
    """An `#include` counts between the two files' own folders, and between the sibling folders above them."""
    graph: Graph = {}
    for file, header in includes(root):
        pairs = [(file.parent, header.parent)]
        pairs += zip(reversed(file.parents), reversed(header.parents), strict=False)
        for user, used in pairs:
            if user != used:
                graph.setdefault(user, {}).setdefault(used, f"{file} includes {header}")
    return graph


def find_cycle(root: Path) -> Iterator[str]:
    graph = graph_of(root)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield "These folders form a cycle:"
        for user, used in zip(cycle, cycle[1:], strict=False):
            yield f"  {user} -> {used}: {graph[user][used]}"


def find_platform_code(root: Path) -> Iterator[str]:
    for file in sources(root, "engine"):
        if any(map(file.is_relative_to, MAY_KNOW_PLATFORM)):
            continue
        for number, line in enumerate(code_of(root / file).split("\n"), 1):
            for kind, pattern in PLATFORM_CODE.items():
                if match := re.search(pattern, line):
                    yield f"{file}:{number}: `{match[0]}` is {kind}, which belongs in engine/platform."


def find_excess_globals(root: Path) -> Iterator[str]:
    files = [file for file in sources(root, "engine") if re.search(r"\bconstinit\b", code_of(root / file))]
    if len(files) > MOST_FILES_WITH_GLOBALS:
        yield (
            f"{len(files)} engine files have a `constinit`, and at most {MOST_FILES_WITH_GLOBALS} may. "
            "Give the new state an owner in engine/core/state.h."
        )
        yield from (f"  {file}" for file in files)


def check(root: Path) -> bool:
    problems = [*find_cycle(root), *find_platform_code(root), *find_excess_globals(root)]
    for line in problems:
        print(line)
    return not problems


if __name__ == "__main__":
    sys.exit(0 if check(Path(sys.argv[1])) else 1)
