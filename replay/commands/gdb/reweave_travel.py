"""Moves the replay to a step. Going back starts the program again, with its output muted."""

import contextlib
import os
import shlex
from collections.abc import Iterator

import gdb  # type: ignore

from reweave_probe import END, aim, is_running, probe, write_probe
from reweave_replay import Replay
from reweave_watches import Watches

MOST_FILES_NAMED = 3


class RepeatFileChanges(gdb.Parameter):
    """Going back starts the program again, so it changes the same files again. Unless this is on, reweave
    first asks whether it may, if any of those files lies outside the run's own folder."""

    set_doc = "Set whether going back may repeat the run's changes to files without asking."
    show_doc = "Show whether going back may repeat the run's changes to files without asking."


class ProbeStop(gdb.Breakpoint):
    def __init__(self, travel: "Travel") -> None:
        super().__init__("-qualified reweave_probe_stop", internal=True)
        self.silent = True
        self.travel = travel

    def stop(self) -> bool:
        state = probe()
        if state.forked_task:
            follows = self.travel.replay.leads_to_followed(state.forked_task)
            write_probe("follows_fork", follows)
            gdb.set_parameter("follow-fork-mode", "child" if follows else "parent")
            return False
        if state.step != 0 or state.ended:
            return True
        write_probe("is_muted", self.travel.is_muted)
        aim(self.travel.first_stop)
        return self.travel.first_stop == 0


def read_line() -> str:
    """Byte by byte, since the lines that follow are gdb's."""
    line = b""
    while (byte := os.read(0, 1)) not in (b"", b"\n"):
        line += byte
    return line.decode(errors="replace")


@contextlib.contextmanager
def passing_signals() -> Iterator[None]:
    """gdb neither stops at nor mentions the signals that the program raises."""
    rows = (line.split() for line in gdb.execute("info signals", to_string=True).splitlines())
    shown = {
        row[0]: "stop" if row[1] == "Yes" else "print"
        for row in rows
        if row[2:3] == ["Yes"] and row[0].startswith("SIG") and row[0] not in ("SIGINT", "SIGTRAP")
    }
    if shown:
        gdb.execute(f"handle {' '.join(shown)} noprint", to_string=True)
    try:
        yield
    finally:
        for action in set(shown.values()):
            names = " ".join(name for name, wanted in shown.items() if wanted == action)
            gdb.execute(f"handle {names} {action}", to_string=True)


class Travel:
    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self.watches = Watches()
        self.program = gdb.current_progspace().filename
        self.may_repeat = RepeatFileChanges("repeat-file-changes", gdb.COMMAND_RUNNING, gdb.PARAM_BOOLEAN)
        self.probe_stop: ProbeStop | None = None
        self.first_stop = END  # Where a program that starts now will stop. 0 is the start of the run.
        self.is_muted = False
        self.is_quiet = False  # The stops are on the way to somewhere else.
        self.signal: str | None = None  # That caused the latest stop.
        self.is_at_probe = False
        gdb.events.new_objfile.connect(self.attach)
        gdb.events.stop.connect(self.on_stop)

    def attach(self, event: gdb.NewObjFileEvent) -> None:
        if (
            self.probe_stop is None
            and os.path.realpath(event.new_objfile.filename or "") == self.replay.engine
        ):
            self.probe_stop = ProbeStop(self)

    def on_stop(self, event: gdb.StopEvent) -> None:
        self.signal = getattr(event, "stop_signal", None)
        self.is_at_probe = self.probe_stop in getattr(event, "breakpoints", ())
        if self.is_quiet:
            return
        try:
            aim()
            write_probe("is_muted", False)
        except gdb.GdbError:
            return
        if self.is_at_probe:
            self.describe_step()
        elif self.signal is not None:
            self.describe_place()

    def describe_step(self) -> None:
        state, facts = probe(), self.replay.facts
        name = self.replay.named("tasks", state.task)
        if not state.ended:
            print(f"reweave: step {state.step} is next: {name} will {self.replay.operation_of(state.task)}")
        elif state.process_ended:
            process = self.replay.followed
            print(f"reweave: {self.replay.named('tasks', process)} ends after step {state.step}, in {name}")
            if failure := facts["child_failures"].get(str(process)):
                print(f"reweave: {failure}")
            print("reweave: the run goes on without it. `reweave process main` follows the first process.")
        elif state.ending == facts["ending"]:
            print(f"reweave: {facts['verdict']} after step {state.step}, in {name}")
            if facts["cause"]:
                print(f"reweave: {facts['cause']}")
        else:
            print(f"reweave: the run left its recording after step {state.step}, in {name}")
        self.show_users_frame()

    def describe_place(self) -> None:
        state = probe()
        print(f"reweave: in {self.replay.named('tasks', state.task)}, after step {state.step}")
        self.show_users_frame()

    def show_users_frame(self) -> None:
        frame = self.replay.users_frame(gdb.newest_frame())
        if frame is not None:
            frame.select()
            gdb.execute("frame")

    def ask_before_repeating(self) -> None:
        files: list[str] = self.replay.facts["changed_files"]
        if not files or self.may_repeat.value:
            return
        named = ", ".join(files[:MOST_FILES_NAMED]) + (" and others" if len(files) > MOST_FILES_NAMED else "")
        print(f"reweave: going back runs the program again, and it changes {named}.")
        if self.replay.facts["is_interactive"]:
            print("Go back anyway? (y or n) ", end="", flush=True)
            self.may_repeat.value = read_line().strip().lower() in ("y", "yes")
        if not self.may_repeat.value:
            raise gdb.GdbError("Did not go back. `set repeat-file-changes on` allows it.")

    @contextlib.contextmanager
    def passing_breakpoints(self) -> Iterator[None]:
        silenced = [point for point in gdb.breakpoints() if point.visible and point.enabled]
        watched = self.watches.among(silenced)
        try:
            for point in silenced:
                point.enabled = False
            yield
        finally:
            for point in silenced:
                if point.is_valid():
                    point.enabled = True
            self.watches.set_again(watched)

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        """For a series of restart() and resume(), of which the user sees nothing."""
        self.ask_before_repeating()
        with self.passing_breakpoints(), passing_signals():
            self.is_quiet = True
            write_probe("is_muted", True)
            try:
                yield
            finally:
                self.is_quiet = False
                if is_running():
                    aim()
                    write_probe("is_muted", False)

    def restart(self, step: int) -> None:
        self.first_stop, self.is_muted = step, self.probe_stop is not None
        gdb.set_parameter("follow-fork-mode", "parent")
        if self.program not in (None, gdb.current_progspace().filename):  # The process has called exec.
            if is_running():
                gdb.execute("kill", to_string=True)
            gdb.execute(f"file {shlex.quote(self.program)}", to_string=True)
        try:
            # This silences what the program prints before the engine takes over.
            gdb.execute("run >/dev/null 2>&1" if self.is_muted else "run", to_string=self.is_quiet)
        finally:
            self.first_stop, self.is_muted = END, False
            gdb.execute("set args")
        self.check_interrupt()

    def resume(self) -> None:
        gdb.execute("continue", to_string=True)
        self.check_interrupt()

    def check_interrupt(self) -> None:
        if self.is_quiet and self.signal == "SIGINT":
            raise gdb.GdbError("Interrupted on the way back. `where` shows how far the replay has got.")

    def go_to(self, step: int) -> None:
        """Replays to just before `step`, passing over the user's breakpoints."""
        state = None
        with contextlib.suppress(gdb.GdbError):
            state = probe()
        is_ahead = state is not None and not state.ended and step > state.step
        if not is_ahead and self.probe_stop is not None:
            self.ask_before_repeating()
        with self.passing_breakpoints():
            if is_ahead:
                aim(step)
                gdb.execute("continue")
            else:
                self.restart(step)
