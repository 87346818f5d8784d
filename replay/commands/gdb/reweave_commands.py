"""The `reweave` commands inside gdb. `reweave debug` loads the modules of this folder and calls start()."""

from collections.abc import Callable
from typing import Any

import gdb  # type: ignore

from reweave_probe import END, aim, is_between_steps, is_running, probe
from reweave_replay import Replay
from reweave_reverse import Reverse
from reweave_sites import serve_patches
from reweave_tasks import FoldRuntime, ThreadLocal, apply_to_task, list_tasks, show_stack
from reweave_travel import Travel

SETTINGS = (
    "set breakpoint pending on",
    "set confirm off",  # A replay can always be made again.
    "set print thread-events off",
    "set print inferior-events off",
    "unset environment LINES",
    "unset environment COLUMNS",
    "handle SIGSYS nostop noprint pass",  # The engine traps system calls.
    "handle SIGSEGV nostop noprint pass",  # And some instructions. A real fault ends the run, and gdb stops.
)


def next_switch(_travel: Travel, _argument: str) -> None:
    """Run until another task is about to take a step.
    Usage: reweave next"""
    if probe().ended:
        raise gdb.GdbError("The run has ended. `reweave back` and `reweave goto STEP` go back.")
    aim(at_switch=True)
    gdb.execute("continue")


def previous_switch(travel: Travel, _argument: str) -> None:
    """Go back to the latest switch before this point, by replaying.
    Usage: reweave back"""
    state = probe()
    step = state.turn_before if is_between_steps() and state.step == state.turn else state.turn
    if step == 0:
        raise gdb.GdbError("This is the first step.")
    travel.go_to(step)


def go_to_step(travel: Travel, argument: str) -> None:
    """Go forward or back to just before a step, as the report numbers them, or to the end.
    Usage: reweave goto STEP|end"""
    steps = travel.replay.facts["steps"]
    if argument != "end" and not (argument.isdecimal() and 1 <= int(argument) <= steps):
        raise gdb.GdbError(f"Give a step from 1 to {steps}, or `end`.")
    travel.go_to(END if argument == "end" else int(argument))


def follow_process(travel: Travel, argument: str) -> None:
    """Replay to the same step, or to the end, in the process of a task. gdb is in one process at a time.
    Usage: reweave process TASK"""
    replay = travel.replay
    names = replay.facts["tasks"]
    task = next((index for index, name in enumerate(names) if argument in (name, str(index))), None)
    if task is None:
        raise gdb.GdbError(f"The run has no task '{argument}'. `reweave tasks` lists those of this step.")
    step = probe().step if is_running() and not probe().ended else END
    travel.ask_before_repeating()
    replay.followed = replay.process_of(task)
    with travel.passing_breakpoints():
        travel.restart(step)


def add_command(name: str, action: Callable[[Any, str], None], subject: Any) -> None:
    class Command(gdb.Command):
        __doc__ = "\n".join(line.strip() for line in (action.__doc__ or "").splitlines())

        def invoke(self, argument: str, _from_terminal: bool) -> None:
            action(subject, argument.strip())

    Command(name, gdb.COMMAND_RUNNING)


class Prefix(gdb.Command):
    """Move through the replay, and look at its tasks."""

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        if argument:
            raise gdb.GdbError(f"There is no command `reweave {argument}`. `help reweave` lists them.")
        gdb.execute("help reweave")


def start(facts: dict[str, Any]) -> None:
    for setting in SETTINGS:
        gdb.execute(setting, to_string=True)
    replay = Replay(facts)
    travel = Travel(replay)
    reverse = Reverse(travel)
    Prefix("reweave", gdb.COMMAND_RUNNING, prefix=True)
    add_command("reweave tasks", list_tasks, replay)
    add_command("reweave stack", show_stack, replay)
    add_command("reweave apply", apply_to_task, replay)
    add_command("reweave next", next_switch, travel)
    add_command("reweave back", previous_switch, travel)
    add_command("reweave goto", go_to_step, travel)
    add_command("reweave process", follow_process, travel)
    add_command("reverse-continue", Reverse.to_last_stop, reverse)
    add_command("reverse-next", Reverse.to_previous_line, reverse)
    add_command("reverse-step", Reverse.into_previous_line, reverse)
    add_command("reverse-finish", Reverse.to_call, reverse)
    serve_patches(replay.engine)
    FoldRuntime(replay)
    ThreadLocal("tls")
    print("reweave: `help reweave` lists the commands for tasks; reverse-continue and its like go backwards")
