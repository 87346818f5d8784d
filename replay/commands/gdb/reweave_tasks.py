"""Looking at the tasks of a stopped replay."""

from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore

from reweave_probe import is_local, probe, task_address, viewing
from reweave_replay import Replay

MOST_TASKS_LISTED = 200


class FoldRuntime:
    """Hides the frames of reweave and of the standard library, but for the calls that were made into them.
    `backtrace -no-filters` shows all."""

    def __init__(self, replay: Replay) -> None:
        self.name, self.priority, self.enabled = "reweave", 100, True
        self.replay = replay
        gdb.frame_filters[self.name] = self

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return (each for each in frames if self.is_shown(each.inferior_frame()))

    def is_shown(self, frame: gdb.Frame) -> bool:
        if not self.replay.is_runtime(frame):
            return True
        if (frame.name() or "").startswith("reweave::engine::"):
            return False
        caller = frame.older()
        return caller is not None and not self.replay.is_runtime(caller)


class ThreadLocal(gdb.Function):
    """The present task's copy of a thread_local variable, where gdb itself would show main's.
    Usage: print $tls(VARIABLE)"""

    def invoke(self, variable: gdb.Value) -> gdb.Value:
        mains_block = int.from_bytes(gdb.selected_thread().handle(), "little")
        own_block = int(gdb.newest_frame().read_register("fs_base"))
        address = gdb.Value(int(variable.address) - mains_block + own_block)
        return address.cast(variable.type.pointer()).dereference()


def list_tasks(replay: Replay, _argument: str) -> None:
    """List the unfinished tasks, with what each is about to do and where.
    Usage: reweave tasks"""
    state = probe()
    alive = [task for task in range(state.task_count) if task_address(task) != 0]
    rows = [
        (replay.named("tasks", task), replay.state_of(task), replay.operation_of(task), replay.place_of(task))
        for task in alive[:MOST_TASKS_LISTED]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for task, row in zip(alive, rows, strict=False):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(("* " if task == state.task else "  ") + "  ".join(cells).rstrip())
    if len(alive) > len(rows):
        print(f"  and {len(alive) - len(rows)} more")


def apply_to_task(replay: Replay, argument: str) -> None:
    """Run a command that inspects, such as `print` or `info locals`, in a task's innermost frame of yours.
    Usage: reweave apply TASK COMMAND"""
    word, _, command = argument.partition(" ")
    if not command:
        raise gdb.GdbError("Usage: reweave apply TASK COMMAND")
    task = replay.find_task(word)
    if not is_local(task):
        name = replay.named("tasks", task)
        raise gdb.GdbError(f"{name} is in another process. `reweave process {name}` goes there.")
    with viewing(task) as has_stack:
        if not has_stack:
            raise gdb.GdbError(f"{replay.named('tasks', task)} has not started, so it has no stack.")
        (replay.users_frame(gdb.newest_frame()) or gdb.newest_frame()).select()
        try:
            gdb.execute(command)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


def show_stack(replay: Replay, argument: str) -> None:
    """Show the stack of a task, given by name or number. The rest is passed to `backtrace`.
    Usage: reweave stack TASK [full]"""
    word, _, options = argument.partition(" ")
    apply_to_task(replay, f"{word or probe().task} backtrace {options}")
