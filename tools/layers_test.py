"""Runs layers.py on small trees that break each of its rules, and on some that come close."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

import layers


def problems_in(files: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            passed = layers.check(Path(root))
    problems = output.getvalue()
    if passed == bool(problems):
        raise AssertionError(f"the check gave {passed}, and printed {problems!r}")
    return problems


def with_globals(count: int) -> dict[str, str]:
    return {f"engine/core/{index}.cpp": "constinit int a;\nconstinit int b;\n" for index in range(count)}


class Cycles(unittest.TestCase):
    def test_allows_includes_that_point_one_way(self) -> None:
        self.assertEqual(problems_in({"engine/a/a.h": '#include "engine/b/b.h"', "engine/b/b.h": ""}), "")

    def test_names_the_includes_of_a_cycle(self) -> None:
        problems = problems_in(
            {
                "engine/a/a.h": '#include "engine/b/b.h"',
                "engine/b/b.h": "",
                "engine/b/c.cpp": '#include "engine/a/a.h"',
            }
        )
        self.assertIn("engine/a/a.h includes engine/b/b.h", problems)
        self.assertIn("engine/b/c.cpp includes engine/a/a.h", problems)

    def test_finds_a_cycle_between_trees_whose_own_folders_have_none(self) -> None:
        files = {
            "report/a/a.h": '#include "replay/b/b.h"',
            "replay/b/b.h": "",
            "replay/c/c.h": '#include "report/d/d.h"',
            "report/d/d.h": "",
        }
        self.assertIn("report -> replay", problems_in(files))


class Platform(unittest.TestCase):
    LINES = (
        'asm volatile("pause");',
        "return context.uc_mcontext.gregs[0];",
        "return registers[REG_RIP];",
        "return __builtin_ia32_rdtsc();",
        "#include <x86intrin.h>",
        "mutex->__data.__lock = 1;",
        "return mask.__val[0];",
        'extern "C" void* __libc_stack_end;',
        'dlsym(RTLD_NEXT, "_ZNSt6localeD1Ev");',
        'open("//", 0); asm("");',
    )

    def test_names_the_line_outside_the_platform(self) -> None:
        for line in self.LINES:
            with self.subTest(line):
                self.assertIn(
                    "engine/sync/a.cpp:3:", problems_in({"engine/sync/a.cpp": f"/* one\ntwo */\n{line}\n"})
                )

    def test_allows_the_same_inside_it(self) -> None:
        self.assertEqual(problems_in({"engine/platform/a.cpp": "\n".join(self.LINES)}), "")

    def test_ignores_comments_and_longer_names(self) -> None:
        self.assertEqual(problems_in({"engine/sync/a.cpp": "int chasm;  // asm, REG_RIP\n/* gregs */"}), "")


class Globals(unittest.TestCase):
    def test_counts_files_and_ignores_comments(self) -> None:
        self.assertEqual(problems_in(with_globals(20) | {"engine/core/a.h": "// No constinit here."}), "")

    def test_refuses_one_file_too_many(self) -> None:
        self.assertIn("21 engine files", problems_in(with_globals(21)))


if __name__ == "__main__":
    unittest.main()
