"""Tries reweave with the newest compilers and on newer Debian releases. Run it as `./dev distro-test`."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from roots import CACHE, DEBIAN_13, SOURCE, Root, newer_releases

PROGRAMS = SOURCE / "tests/toolchains/programs"
REWEAVE = SOURCE / "build/bin/reweave"


def from_conda_forge(prefix, *packages):
    action = ("update", "--all") if (prefix / "conda-meta").exists() else ("create", *packages)
    subprocess.check_call(["micromamba", *action, "-q", "-y", "-p", prefix, "-c", "conda-forge"])


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command, status=0):
        environment = {name: value for name, value in os.environ.items() if name != "REWEAVE_ARCHIVE"}
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.assertEqual(
            result.returncode, status, f"{command}\n{result.stdout[-5000:]}\n{result.stderr[-5000:]}"
        )
        return result.stdout

    def json(self, *command, status=0):
        return json.loads(self.call(*command, status=status))


class Compilers(InFolder):
    gcc_prefix = CACHE / "gcc"
    clang_prefix = CACHE / "clang"
    gcc = (gcc_prefix / "bin/g++",)
    clang = (clang_prefix / "bin/clang++",)
    with_libcxx = (*clang, "-stdlib=libc++")

    @classmethod
    def setUpClass(cls):
        from_conda_forge(cls.gcc_prefix, "gcc", "gxx", "libboost-devel")
        from_conda_forge(cls.clang_prefix, "clang", "clangxx", "libcxx-devel", "compiler-rt")
        for compiler in (cls.gcc, cls.clang):
            print(subprocess.check_output([*compiler, "--version"], text=True).splitlines()[0])

    def build(self, compiler, source, *flags, instrumented=False, name="program"):
        launcher = [REWEAVE, "cc"] if instrumented else []
        self.call(*launcher, *compiler, "-std=c++20", "-g", "-pthread", source, "-o", name, *flags)

    def expect_pass(self, *command):
        self.assertEqual(self.json(REWEAVE, "run", "--json", "--runs", 300, "--", *command)["runs"], 300)

    def expect_correct_uses_to_pass(self, compiler, *flags):
        for instrumented in (False, True):
            self.build(
                compiler, PROGRAMS / "standard_library.cpp", "-latomic", *flags, instrumented=instrumented
            )
            uses = self.call("./program").split()
            self.assertGreaterEqual(len(uses), 28)
            for use in uses:
                with self.subTest(instrumented=instrumented, use=use):
                    self.expect_pass("./program", use)

    def test_system_gcc(self):
        self.expect_correct_uses_to_pass(["g++"], "-O2")

    def test_gcc(self):
        self.expect_correct_uses_to_pass(self.gcc, "-O1")

    def test_gcc_with_a_static_runtime(self):
        self.expect_correct_uses_to_pass(self.gcc, "-static-libstdc++")

    def test_clang_with_libstdcxx(self):
        self.expect_correct_uses_to_pass(self.clang, "-O1")

    def test_clang_with_libcxx(self):
        self.expect_correct_uses_to_pass(self.with_libcxx, "-O1")

    def test_bugs_are_found_placed_and_replayed(self):
        bugs = [
            (PROGRAMS / "latch_race.cpp", True, "race", "latch_race.cpp:"),
            (SOURCE / "examples/bugs/table_lock_order.cpp", False, "deadlock", "table_lock_order.cpp:19"),
        ]
        for compiler in (self.gcc, self.clang, self.with_libcxx):
            for source, instrumented, verdict, place in bugs:
                with self.subTest(compiler=compiler, source=source.name):
                    self.build(compiler, source, instrumented=instrumented)
                    found = self.json(REWEAVE, "run", "--json", "--no-history", "--", "./program", status=1)
                    self.assertEqual(found["verdict"], verdict)
                    self.assertIn(place, self.call(REWEAVE, "show", found["id"]))
                    self.assertTrue(self.json(REWEAVE, "replay", "--json", found["id"], status=1)["exact"])

    def test_the_library(self):
        source = SOURCE / "tests/library/programs/own_runtime.cpp"
        library = SOURCE / "build/lib"
        flags = f"-I{SOURCE}/engine/include", f"-L{library}", f"-Wl,-rpath,{library}"
        for compiler in (self.gcc, self.clang, self.with_libcxx):
            with self.subTest(compiler=compiler):
                self.build(compiler, source, *flags, "-lreweave")
                self.assertEqual(
                    self.call("./program").splitlines(),
                    [
                        "failure: uncaught exception reweave::UsageError: close of a nil channel",
                        "failure: uncaught exception std::runtime_error: boom",
                        "reweave::wait was called outside a bubble",
                    ],
                )

    def test_another_boost(self):
        self.build(
            self.gcc,
            PROGRAMS / "own_boost.cpp",
            f"-I{self.gcc_prefix}/include",
            "-lboost_fiber",
            "-lboost_context",
        )
        self.expect_pass("./program")

    def test_a_plug_in_that_needs_a_newer_runtime(self):
        plugin = self.folder / "libplugin.so"
        self.call("cc", PROGRAMS / "plugin_loader.c", "-o", "loader")
        for compiler in (self.gcc, self.with_libcxx):
            with self.subTest(compiler=compiler):
                self.build(compiler, PROGRAMS / "plugin.cpp", "-shared", "-fPIC", name=plugin)
                self.call(
                    "cc", PROGRAMS / "plugin_user.c", plugin, "-Wl,--allow-shlib-undefined", "-o", "user"
                )
                self.expect_pass("./user")
                self.expect_pass("./loader", plugin)


class Releases(unittest.TestCase):
    def expect_readme_to_work(self, release):
        root = Root(release)
        self.assertEqual(root.dev("demo"), 0)
        self.assertEqual(root.dev("test"), 0)

    def test_debian_13(self):
        self.expect_readme_to_work(DEBIAN_13)

    def test_newer(self):
        for release in newer_releases():
            with self.subTest(release=release):
                self.expect_readme_to_work(release)


class Tarball(InFolder):
    """The one that was built here, on a bare Debian 13. The shared folder has another path there."""

    def setUp(self):
        super().setUp()
        tarball = max((SOURCE / "build").glob("reweave-*.tar.gz"), key=lambda path: path.stat().st_mtime)
        (self.folder / "tool").mkdir()
        self.call("tar", "-xf", tarball, "-C", "tool", "--strip-components=1")
        self.inside = Root(DEBIAN_13, bare=True).prefix("/mnt", ("--bind", self.folder, "/mnt"))
        self.there = [*self.inside, "tool/bin/reweave"]

    def build(self, source, name, *flags):
        self.call("c++", "-std=c++20", "-g", SOURCE / source, "-o", name, *flags)

    def test_finds_and_replays_a_bug(self):
        self.build("examples/bugs/pool_lost_wakeup.cpp", "pool")
        found = self.json(*self.there, "run", "--json", "--runs", 100000, "--", "./pool", status=1)
        self.assertEqual(found["verdict"], "deadlock")
        replayed = self.json(*self.there, "replay", "--json", found["id"], status=1)
        self.assertEqual((replayed["exact"], replayed["trace_hash"]), (True, found["trace_hash"]))

    def test_knows_a_glibc_that_it_was_not_built_with(self):
        for name, flags in (("cancellation", ("-O2", "-D_FORTIFY_SOURCE=2")), ("glibc_random", ())):
            self.call("cc", "-g", PROGRAMS / f"{name}.c", "-o", name, *flags)
        self.call("cc", PROGRAMS / "destroyed_condition.c", "-o", "notify")
        self.call(*self.there, "run", "--", "./cancellation")
        found = self.json(*self.there, "run", "--json", "--", "./glibc_random", status=1)
        self.assertEqual(
            self.json(*self.there, "replay", "--json", found["id"], status=1)["output"], found["output"]
        )
        self.assertIn("destroyed", self.call(*self.there, "run", "--", "./notify", status=1))

    def test_a_recording_travels_both_ways(self):
        source = "examples/bugs/table_lock_order.cpp"
        for index, (home, away) in enumerate((([REWEAVE], self.there), (self.there, [REWEAVE]))):
            with self.subTest(home=home[-1]):
                self.build(source, "tables")
                archive = "--archive", f"archive{index}"
                found = self.json(*home, "run", "--json", *archive, "--", "./tables", status=1)
                report = self.call(*home, "show", *archive, found["id"])
                self.call(*home, "export", *archive, found["id"], "-o", "bug.rwv")
                (self.folder / "tables").unlink()
                cause = [line for line in report.splitlines() if "table_lock_order.cpp:" in line]
                shown = self.call(*away, "show", "bug.rwv").splitlines()
                self.assertGreater(len(cause), 1)
                self.assertLessEqual(set(cause), set(shown))

                self.build(source, "rebuilt", "-O2")
                verified = self.json(*away, "verify", "--json", "bug.rwv", "--", "./rebuilt", status=1)
                self.assertTrue(verified["reproduced"])
                self.build(source, "mended", "-DFIXED")
                self.call(*away, "verify", "bug.rwv", "--", "./mended")


if __name__ == "__main__":
    unittest.main(verbosity=2)
