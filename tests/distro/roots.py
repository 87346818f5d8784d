"""Roots of Debian releases, kept in the user's cache, and commands within them."""

import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reweave"
DEBIAN_13 = "trixie"


def output_of(*command):
    return subprocess.check_output(command, text=True)


def mirror():
    """The one that this system takes Debian from."""
    query = "--format", "$(REPO_URI)", "Label: Debian", "Created-By: Packages"
    return output_of("apt-get", "indextargets", *query).split()[0].rstrip("/")


def newer_releases():
    """The mirror's stable and testing releases, unless they are Debian 13."""
    names = set()
    for suite in ("stable", "testing"):
        with urllib.request.urlopen(f"{mirror()}/dists/{suite}/Release", timeout=60) as release:
            names.update(re.findall(r"^Codename: (\w+)", release.read().decode(), re.MULTILINE))
    return sorted(names - {DEBIAN_13})


class Root:
    """A minimal system. One that is `bare` never gets a package, so it has no compiler."""

    def __init__(self, release, bare=False):
        self.path = CACHE / "roots" / (f"{release}-bare" if bare else release)
        if not self.path.exists():
            self.make(release)

    def make(self, release):
        unfinished = self.path.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        # An older debootstrap has no script of that name, and all releases use the same.
        subprocess.check_call(["debootstrap", "--variant=minbase", release, unfinished, mirror(), "sid"])
        settings = output_of("apt-config", "dump", "--no-empty", "Acquire").splitlines(keepends=True)
        inherited = [line for line in settings if re.match(r"Acquire::(Check-|https?::Proxy)", line)]
        (unfinished / "etc/apt/apt.conf.d/host").write_text("".join(inherited))
        unfinished.rename(self.path)

    def prefix(self, folder, mounts=()):
        """What to put before a command to run it in `folder`. `mounts` are more options for bwrap."""
        proxies = [f"{name}={value}" for name, value in os.environ.items() if name.lower().endswith("_proxy")]
        return [
            *("bwrap", "--bind", self.path, "/", "--proc", "/proc", "--dev", "/dev"),
            *(
                word
                for path in ("/sys", "/etc/resolv.conf", "/etc/hosts")
                for word in ("--ro-bind", path, path)
            ),
            *mounts,
            *("--unshare-pid", "--die-with-parent", "--chdir", folder),
            *(
                "env",
                "--ignore-environment",
                "HOME=/root",
                "PATH=/usr/sbin:/usr/bin",
                "LANG=C.UTF-8",
                *proxies,
            ),
        ]

    def dev(self, *arguments):
        """Runs ./dev on the checkout, which it cannot change, with a build folder of the root's own."""
        build = self.path / "var/build"
        build.mkdir(exist_ok=True)
        mounts = "--ro-bind", SOURCE, "/src", "--bind", build, "/src/build"
        command = [*self.prefix("/src", mounts), "REWEAVE_WERROR=ON", "./dev", *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL).returncode
