"""Tries each way of getting reweave, outside the checkout, by finding and replaying a bug with it.

`./dev package-test` builds the package and then starts this. FetchContent gets the last commit.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
COMMANDS = {"run", "replay", "verify", "debug", "list", "show", "export", "import", "merge", "prune"}


class Release(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command, status=0, **environment):
        inherited = {name: value for name, value in os.environ.items() if name != "REWEAVE_ARCHIVE"}
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=inherited | {name: str(value) for name, value in environment.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3600,
        )
        self.assertEqual(
            result.returncode, status, f"{command}\n{result.stdout[-5000:]}\n{result.stderr[-5000:]}"
        )
        return result.stdout

    def install_and_move(self, name="moved"):
        self.call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        return (self.folder / "first").rename(self.folder / name)

    def unpack_package(self):
        package = max(BUILD.glob("reweave_*.deb"), key=lambda path: path.stat().st_mtime)
        self.call("dpkg-deb", "--extract", package, "root")
        return package, self.folder / "root/usr"

    def hunt(self, reweave):
        self.call("c++", "-std=c++20", "-g", ROOT / "tests/archive/programs/lock_order.cpp", "-o", "shop")
        found = json.loads(self.call(reweave, "run", "--json", "--seed", 1, "--", "./shop", status=1))
        self.assertEqual(found["verdict"], "deadlock")
        replayed = json.loads(self.call(reweave, "replay", "--json", found["id"], status=1))
        self.assertEqual(replayed["trace_hash"], found["trace_hash"])

    def explore(self, program, reweave):
        recording = self.call(program).split()[-1]
        replayed = json.loads(self.call(reweave, "replay", "--json", recording, status=1))
        self.assertEqual(replayed["verdict"], "failure")

    def configure_consumer(self, *options):
        shutil.copytree(HERE / "consumer", self.folder / "source")
        shutil.copy(ROOT / "proto/v1/recording.proto", self.folder / "source")
        self.call("cmake", "-S", "source", "-B", "out", "-G", "Ninja", *options)

    def use_consumer(self, reweave):
        # One target alone must bring everything that it needs at run time.
        self.call("cmake", "--build", "out", "--target", "explore")
        self.explore("out/explore", reweave)
        self.call("cmake", "--build", "out")
        self.explore("out/with_protobuf", reweave)
        self.call("out/with_gtest")
        raced = json.loads(self.call(reweave, "run", "--json", "--", "out/racy", status=1))
        self.assertEqual(raced["verdict"], "race")

    def test_package_works_and_depends_on_every_library_that_it_loads(self):
        package, prefix = self.unpack_package()
        self.hunt(prefix / "bin/reweave")
        self.call("apt-get", "install", "--simulate", package)
        depends = {
            item.split()[0] for item in self.call("dpkg-deb", "--field", package, "Depends").split(",")
        }
        headers = self.call("readelf", "--dynamic", prefix / "bin/reweave", prefix / "lib/libreweave.so")
        self.assertNotIn(str(ROOT), headers)
        needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", headers))
        self.assertIn("liblmdb.so.0", needed)
        for library in needed - {"libreweave-zydis.so"}:
            owners = self.call("dpkg-query", "--search", f"*/x86_64-linux-gnu/{library}")
            self.assertIn(owners.split(":")[0], depends, library)

    def test_tarball_needs_only_glibc(self):
        tarball = max(BUILD.glob("reweave-*.tar.gz"), key=lambda path: path.stat().st_mtime)
        prefix = self.folder / "my tools"
        prefix.mkdir()
        self.call("tar", "-xf", tarball, "-C", prefix, "--strip-components=1")
        self.hunt(prefix / "bin/reweave")
        for file in ("bin/reweave", "lib/libreweave.so"):
            loaded = re.findall(r"=> (.*) \(0x", self.call("ldd", prefix / file))
            outside = {Path(path).name for path in loaded if not path.startswith(str(prefix))}
            self.assertIn("libc.so.6", outside)
            self.assertLessEqual(outside, {"libc.so.6", "libm.so.6", "libpthread.so.0"})
        licences = " ".join(path.name for path in (prefix / "share/doc/reweave/licences").iterdir())
        for library in ("boost", "zydis", "elfutils", "lmdb", "protobuf", "rapidcheck", "gcc"):
            self.assertIn(library, licences)

    def test_manual_page_describes_the_commands(self):
        page = self.unpack_package()[1] / "share/man/man1/reweave.1.gz"
        self.assertEqual(
            self.call("sh", "-c", 'man --warnings -l "$0" 2>&1 >/dev/null', page, MANWIDTH=100), ""
        )
        text = self.call("man", "-l", page, MANWIDTH=100, LC_ALL="C")
        self.assertLessEqual(COMMANDS, set(re.findall(r"^   (\w+)$", text, re.MULTILINE)))
        self.assertRegex(text, r"--older-than WHEN\s+Remove what is older")

    def test_completion_offers_commands_options_and_ids(self):
        prefix = self.unpack_package()[1]
        reweave = prefix / "bin/reweave"

        def complete(*words):
            script = (
                'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _reweave; echo "${COMPREPLY[@]}"'
            )
            completion = prefix / "share/bash-completion/completions/reweave"
            return set(self.call("bash", "-c", script, completion, reweave, *words).split())

        self.hunt(reweave)
        ids = {recording["id"] for recording in json.loads(self.call(reweave, "list", "--json"))}
        self.assertLessEqual(COMMANDS, complete(""))
        self.assertEqual(complete("run", "--sha"), {"--shard"})
        self.assertEqual(complete("run", "--clock", "s"), {"strict"})
        self.assertEqual(complete("show", ""), ids)
        self.assertEqual(complete("run", "--", "./shop", "--"), set())

    def test_installed_tree_can_be_moved_and_linked_to(self):
        prefix = self.install_and_move("my tools")
        (self.folder / "link").symlink_to(prefix / "bin/reweave")
        self.hunt("./link")
        self.call("./link", "cc", "c++", "-g", HERE / "consumer/racy.cpp", "-o", "racy")
        self.assertEqual(
            json.loads(self.call("./link", "run", "--json", "--", "./racy", status=1))["verdict"], "race"
        )

    def test_library_is_versioned_and_exports_only_its_api_and_interposers(self):
        prefix = self.install_and_move()
        library = prefix / "lib/libreweave.so"
        self.assertIn("[libreweave.so.0]", self.call("readelf", "--dynamic", library))
        self.assertNotRegex(self.call("ldd", library), "protobuf|lmdb")

        def exports(path):
            listing = self.call("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", path)
            return {line.split("@")[0] for line in listing.splitlines()}

        names = ("libc.so.6", "libstdc++.so.6", "libatomic.so.1")
        runtimes = (self.call("c++", f"-print-file-name={name}").strip() for name in names)
        interposable = {name for runtime in runtimes for name in exports(runtime)}

        def is_allowed(symbol):
            # Besides interposers: the C interface, and the hooks of instrumented code and of the debugger.
            hook = re.fullmatch(r"(__sanitizer_|__[a-z]+san_|Annotate|RunningOnValgrind|reweave_)\w*", symbol)
            is_version = re.fullmatch(r"(GLIBC|GLIBCXX|CXXABI|REWEAVE)_[\w.]+", symbol)
            is_of_newer_glibc = symbol == "pthread_gettid_np"
            is_interposer = symbol in interposable and "std::__cxx11" not in symbol
            return hook or is_version or is_of_newer_glibc or is_interposer

        exported = exports(library)
        self.assertIn("pthread_mutex_lock", exported)
        self.assertEqual(sorted(symbol for symbol in exported if not is_allowed(symbol)), [])

    def test_pkg_config(self):
        prefix = self.install_and_move()
        flags = self.call(
            "pkg-config", "--cflags", "--libs", "reweave", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
        )
        self.call("c++", "-std=c++20", "-g", HERE / "consumer/explore.cpp", "-o", "explore", *flags.split())
        self.explore("./explore", prefix / "bin/reweave")

    def test_find_package(self):
        prefix = self.install_and_move()
        self.configure_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
        self.use_consumer(prefix / "bin/reweave")

    def test_fetch_content_builds_none_of_our_tests(self):
        commit = self.call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        # The project's own settings, none of which may reach the engine.
        settings = "BUILD_TYPE=Debug", "DEBUG_POSTFIX=d", "UNITY_BUILD=ON", "CXX_FLAGS=-fsanitize=undefined"
        self.configure_consumer(
            f"-DREWEAVE_URL={ROOT.as_uri()}",
            f"-DREWEAVE_COMMIT={commit}",
            *(f"-DCMAKE_{setting}" for setting in settings),
        )
        self.use_consumer("out/_deps/reweave-build/bin/reweave")
        self.assertNotIn("ubsan", self.call("ldd", "out/_deps/reweave-build/lib/libreweave.so"))
        self.assertIn("Total Tests: 0", self.call("ctest", "--test-dir", "out", "--show-only"))
        self.assertFalse((self.folder / "out/_deps/reweave-build/tests").exists())


if __name__ == "__main__":
    unittest.main(verbosity=2)
