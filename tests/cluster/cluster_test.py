"""Runs the examples for many machines, on a real one-node Slurm and with GNU parallel: `./dev cluster-test`.

The daemons get network, host name and process namespaces of their own. So they listen only on a private
loopback, cannot meet a Slurm that the machine already has, and end when this script does.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True, timeout=300)


def reweave(*arguments):
    return json.loads(output("reweave", *arguments, "--json"))


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what}")
        time.sleep(0.2)


def start_cluster(folder):
    output("hostname", "localhost")
    output("ip", "link", "set", "lo", "up")
    # glibc resolves nothing for Slurm while 127.0.0.1 is the only address.
    output("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    folder.chmod(0o755)
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    output("mungekey", "--create", f"--keyfile={folder}/munge.key")
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "log", "seed")]
    output("munged", f"--socket={folder}/munge.socket", *files)
    for daemon in ("slurmctld", "slurmd"):
        output(daemon, "-L", folder / f"{daemon}.log")
    wait_until(lambda: output("sinfo", "--noheader", "--format=%T").strip() == "idle", "the node to come up")


class Campaign(unittest.TestCase):
    program: Path

    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.program = folder / "lock_order"
        output(
            "c++",
            "-std=c++20",
            "-O1",
            "-g",
            ROOT / "tests/archive/programs/lock_order.cpp",
            "-o",
            cls.program,
        )
        try:
            start_cluster(folder)
        except Exception:
            for log in folder.glob("*.log"):
                print(log.read_text(), file=sys.stderr)
            raise
        cls.addClassCleanup(output, "scontrol", "shutdown")

    def setUp(self):
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(os.chdir, "/")

    def submit(self, array, *arguments):
        script = ROOT / "examples/slurm_campaign.sh"
        return output("sbatch", "--parsable", f"--array={array}", script, *arguments).strip()

    def collect(self, job, shards):
        wait_until(lambda: not output("squeue", "--noheader"), f"job {job} to end")
        logs = "\n".join(log.read_text() for log in Path().glob("*.log"))
        files = sorted(Path().glob(f"reweave-{job}-*.rwv"))
        self.assertEqual(len(files), shards, logs)
        return files

    def test_merge_groups_the_deadlock_that_each_shard_found(self):
        job = self.submit("1-3", "--runs", 300, "--", self.program)
        files = self.collect(job, 3)
        self.assertEqual(output("scontrol", "show", "job", job).count("JobState=COMPLETED"), 3)
        merged = reweave("merge", *files)
        self.assertEqual([failure["verdict"] for failure in merged["failures"]], ["deadlock"])
        self.assertEqual(reweave("merge", *files)["added"], 0)
        for file in files:
            self.assertEqual(len(reweave("merge", "--archive", file.stem, file)["failures"]), 1)

        failure = merged["failures"][0]
        replay = subprocess.run(
            ["reweave", "replay", "--json", failure["id"]], capture_output=True, text=True
        )
        self.assertEqual(replay.returncode, 1, replay.stderr)
        self.assertEqual(json.loads(replay.stdout)["trace_hash"], failure["trace_hash"])

    def test_shares_are_disjoint_however_the_array_is_numbered(self):
        for array in ("0-2", "10-30:10"):
            job = self.submit(array, "--runs", 30, "--record", "all", "--", self.program, "agree")
            merged = reweave("merge", "--archive", job, *self.collect(job, 3))
            self.assertEqual(merged["already_present"], 0, array)
            runs = [recording["run"] for recording in reweave("list", "--archive", job)]
            self.assertGreaterEqual(len(runs), 30, array)
            self.assertEqual(len(set(runs)), len(runs), array)

    def test_a_cancelled_job_hands_back_what_it_found(self):
        scratch = Path("scratch").resolve()
        scratch.mkdir()
        os.environ["TMPDIR"] = str(scratch)
        self.addCleanup(os.environ.pop, "TMPDIR")
        job = self.submit("1", "--time", "10m", "--", self.program)
        wait_until(
            lambda: any(
                reweave("list", "--failures", "--archive", data.parent) for data in scratch.glob("*/data.mdb")
            ),
            "a failure",
        )
        output("scancel", job)
        self.assertEqual(reweave("merge", *self.collect(job, 1))["failures"][0]["verdict"], "deadlock")

    def test_gnu_parallel(self):
        # The argument makes the program correct, and has what either a shell or GNU parallel would expand.
        argument = "{} ::: $HOME 'a  b'"
        script = ROOT / "examples/parallel_campaign.sh"
        output(script, 3, "--runs", 30, "--record", "all", "--", self.program, argument)
        recordings = reweave("list")
        self.assertEqual({recording["test"] for recording in recordings}, {f"{self.program} {argument}"})
        self.assertGreaterEqual(len({recording["run"] for recording in recordings}), 30)
        self.assertIn("1 distinct failure", output(script, 2, "--runs", 300, "--", self.program))


if __name__ == "__main__":
    if os.getpid() != 1:
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        private = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        sys.exit(subprocess.call([*as_root, *private, sys.executable, "-B", __file__, *sys.argv[1:]]))
    os.environ["PATH"] = f"{ROOT}/build/bin:/usr/sbin:{os.environ['PATH']}"
    os.environ.pop("REWEAVE_ARCHIVE", None)
    if not shutil.which("reweave"):
        sys.exit("there is no build/bin/reweave: run ./dev cluster-test")
    unittest.main(verbosity=2)
