"""Checks that the product's folders form no cycle, counting each `#include` as a dependency."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

TREES = ("engine", "recorder", "report", "replay", "cli")
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

# For each folder, the folders that it uses, and one `#include` that shows it.
Graph = dict[Path, dict[Path, str]]


def includes(root: Path) -> Iterator[tuple[Path, Path]]:
    for tree in TREES:
        for file in sorted((root / tree).rglob("*")):
            if file.suffix in (".h", ".cpp"):
                names = INCLUDE.findall(file.read_text())
                yield from ((file.relative_to(root), Path(name)) for name in names if (root / name).is_file())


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


def check(root: Path) -> bool:
    graph = graph_of(root)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        print("These folders form a cycle:")
        for user, used in zip(cycle, cycle[1:], strict=False):
            print(f"  {user} -> {used}: {graph[user][used]}")
        return False
    return True


if __name__ == "__main__":
    sys.exit(0 if check(Path(sys.argv[1])) else 1)
