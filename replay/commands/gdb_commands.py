"""The `reweave` commands inside gdb. `reweave debug` loads this file and then calls start().

All tasks share one real thread, so gdb's own thread commands know nothing of them. The engine's probe
(engine/strategy/probe.cpp) says which tasks there are, and calls a function between steps to stop in.
"""

import contextlib
import json
import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gdb  # type: ignore

REGISTERS = ("rip", "rsp", "fs_base", "rbx", "rbp", "r12", "r13", "r14", "r15")
NOT_READY = 0xFFFFFFFF
MOST_TASKS_LISTED = 200
MOST_FRAMES_SEARCHED = 200
SETTINGS = (
    "set breakpoint pending on",
    "set confirm off",  # A replay can always be made again.
    "set print thread-events off",
    "unset environment LINES",
    "unset environment COLUMNS",
    "handle SIGSYS nostop noprint pass",  # The engine traps system calls.
    "handle SIGSEGV nostop noprint pass",  # And rdtsc. A real fault ends the run, and gdb stops there.
)


class Probe(NamedTuple):
    stop_at_step: int
    stop_at_switch: int
    step: int
    task: int
    turn: int
    turn_before: int
    ended: int
    ending: int
    task_count: int
    tasks: int
    registers: int
    op_offset: int
    object_offset: int
    ready_index_offset: int
    outside_offset: int
    object_id_offset: int


def read(layout: str, address: int) -> tuple[int, ...]:
    return struct.unpack(layout, gdb.selected_inferior().read_memory(address, struct.calcsize(layout)))


def probe_address() -> int:
    try:
        if gdb.selected_inferior().pid != 0:
            return int(gdb.parse_and_eval("(unsigned long) &reweave_probe"))
    except gdb.error:
        pass
    raise gdb.GdbError("The replay is not running. `reweave goto STEP` or `run` starts it.")


def probe() -> Probe:
    return Probe(*read(f"{len(Probe._fields)}Q", probe_address()))


def aim(step: int = 0, at_switch: bool = False) -> None:
    gdb.selected_inferior().write_memory(probe_address(), struct.pack("2Q", step, at_switch))


def is_between_steps() -> bool:
    return gdb.newest_frame().name() == "reweave_probe_stop" and not probe().ended


def task_address(task: int) -> int:
    """0 if the task has finished."""
    return read("Q", probe().tasks + 8 * task)[0]


def set_registers(values: tuple[int, ...]) -> None:
    for name, value in zip(REGISTERS, values, strict=True):
        gdb.newest_frame().select()
        gdb.execute(f"set var ${name} = {value}", to_string=True)


@contextlib.contextmanager
def viewing(task: int) -> Iterator[bool]:
    """Lends the thread a parked task's registers. Gives whether the task has a stack."""
    state = probe()
    level = gdb.selected_frame().level()
    own = tuple(int(gdb.newest_frame().read_register(name)) % 2**64 for name in REGISTERS)
    parked = read(f"{len(REGISTERS)}Q", state.registers + 8 * len(REGISTERS) * task)
    lends = task != state.task and parked[0] != 0
    try:
        if lends:
            set_registers(parked)
        yield lends or task == state.task
    finally:
        if lends:
            set_registers(own)
        gdb.execute(f"select-frame level {level}")


class Replay:
    """The recording's names, and the way to a step of it."""

    def __init__(self, facts: dict[str, Any]) -> None:
        self.facts = facts
        self.runtime_modules = {os.path.realpath(path) for path in facts["runtime_modules"]}
        self.engine = os.path.realpath(facts["engine"])
        self.stop: Stop | None = None
        self.target = 0

    def named(self, table: str, index: int) -> str:
        names: list[str] = self.facts[table]
        return names[index] if index < len(names) else f"#{index}"

    def find_task(self, word: str) -> int:
        for task in range(probe().task_count):
            if word in (str(task), self.named("tasks", task)):
                if task_address(task) == 0:
                    raise gdb.GdbError(f"{self.named('tasks', task)} has finished.")
                return task
        raise gdb.GdbError(f"There is no task '{word}' at this step. `reweave tasks` lists them.")

    def module_of(self, frame: gdb.Frame) -> str:
        library = gdb.solib_name(frame.pc())
        return os.path.realpath(library) if library else ""

    def source_of(self, frame: gdb.Frame) -> str:
        """In optimised code gdb may give the line of something inlined, so the function's file counts too."""
        function = frame.function()
        sources = (frame.find_sal().symtab, function.symtab if function else None)
        paths = [os.path.normpath(source.fullname()) for source in sources if source]
        return min(paths, key=self.is_runtime_source, default="")

    def is_runtime_source(self, path: str) -> bool:
        return any(folder in path for folder in self.facts["runtime_folders"])

    def is_runtime(self, frame: gdb.Frame) -> bool:
        if frame.pc() == 0 or self.module_of(frame) in self.runtime_modules:
            return True
        return self.is_runtime_source(self.source_of(frame))

    def is_users(self, frame: gdb.Frame) -> bool:
        path = self.source_of(frame)
        is_installed = path.startswith(tuple(self.facts["installed_folders"]))
        return bool(path) and not is_installed and not self.is_runtime(frame)

    def attach(self, event: gdb.NewObjFileEvent) -> None:
        if self.stop is None and os.path.realpath(event.new_objfile.filename or "") == self.engine:
            self.stop = Stop(self)

    def users_frame(self) -> gdb.Frame | None:
        frame = gdb.newest_frame()
        while frame is not None and frame.level() < MOST_FRAMES_SEARCHED:
            if self.is_users(frame):
                return frame
            frame = frame.older()
        return None

    def operation_of(self, task: int) -> str:
        state, address = probe(), task_address(task)
        if self.state_of(task) == "running" and not is_between_steps():
            return ""
        text = self.named("operations", read("B", address + state.op_offset)[0])
        if text == "wake_up" and self.state_of(task) == "blocked":
            text = "wait"
        (target,) = read("Q", address + state.object_offset)
        if target != 0:
            text += " " + self.named("objects", read("I", target + state.object_id_offset)[0])
        return text.strip()

    def state_of(self, task: int) -> str:
        state, address = probe(), task_address(task)
        if read("Q", address + state.outside_offset)[0] != 0:
            return "externally blocked"
        if read("I", address + state.ready_index_offset)[0] == NOT_READY:
            return "blocked"
        return "running" if task == state.task else "runnable"

    def place_of(self, task: int) -> str:
        with viewing(task) as has_stack:
            frame = self.users_frame() if has_stack else None
            if frame is None:
                return ""
            place = frame.find_sal()
            return f"{os.path.basename(place.symtab.filename)}:{place.line}"

    def go_to(self, step: int) -> None:
        """Replays to just before `step`, or to the end if that is 0, passing over the user's breakpoints."""
        state = None
        with contextlib.suppress(gdb.GdbError):
            state = probe()
        silenced = [point for point in gdb.breakpoints() if point.visible and point.enabled]
        try:
            for point in silenced:
                point.enabled = False
            if state is not None and not state.ended and (step == 0 or step > state.step):
                aim(step)
                gdb.execute("continue")
            else:
                self.target = step
                gdb.execute("run")
        finally:
            self.target = 0
            for point in silenced:
                if point.is_valid():
                    point.enabled = True


class Stop(gdb.Breakpoint):
    def __init__(self, replay: Replay) -> None:
        super().__init__("-qualified reweave_probe_stop", internal=True)
        self.silent = True
        self.replay = replay
        gdb.events.stop.connect(self.describe)

    def stop(self) -> bool:
        state = probe()
        if state.step != 1 or state.ended:
            return True
        aim(self.replay.target)
        return self.replay.target == 1

    def describe(self, event: gdb.StopEvent) -> None:
        is_ours = self in getattr(event, "breakpoints", ())
        try:
            state = probe()
        except gdb.GdbError:
            return
        if state.step != 0:
            aim()
        if not is_ours and not isinstance(event, gdb.SignalEvent):
            return
        replay, name = self.replay, self.replay.named("tasks", state.task)
        if not is_ours:
            print(f"reweave: in {name}, after step {state.step}")
        elif not state.ended:
            print(f"reweave: step {state.step} is next: {name} will {replay.operation_of(state.task)}")
        elif state.ending == replay.facts["ending"]:
            print(f"reweave: {replay.facts['verdict']} after step {state.step}, in {name}")
            if replay.facts["cause"]:
                print(f"reweave: {replay.facts['cause']}")
        else:
            print(f"reweave: the run left its recording after step {state.step}, in {name}")
        frame = replay.users_frame()
        if frame is not None:
            frame.select()
            gdb.execute("frame")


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
    with viewing(task) as has_stack:
        if not has_stack:
            raise gdb.GdbError(f"{replay.named('tasks', task)} has not started, so it has no stack.")
        (replay.users_frame() or gdb.newest_frame()).select()
        try:
            gdb.execute(command)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


def show_stack(replay: Replay, argument: str) -> None:
    """Show the stack of a task, given by name or number. The rest is passed to `backtrace`.
    Usage: reweave stack TASK [full]"""
    word, _, options = argument.partition(" ")
    apply_to_task(replay, f"{word or probe().task} backtrace {options}")


def next_switch(_replay: Replay, _argument: str) -> None:
    """Run until another task is about to take a step.
    Usage: reweave next"""
    if probe().ended:
        raise gdb.GdbError("The run has ended. `reweave back` and `reweave goto STEP` go back.")
    aim(at_switch=True)
    gdb.execute("continue")


def previous_switch(replay: Replay, _argument: str) -> None:
    """Go back to the latest switch before this point, by replaying.
    Usage: reweave back"""
    state = probe()
    step = state.turn_before if is_between_steps() and state.step == state.turn else state.turn
    if step == 0:
        raise gdb.GdbError("This is the first step.")
    replay.go_to(step)


def go_to_step(replay: Replay, argument: str) -> None:
    """Go forward or back to just before a step, as the report numbers them, or to the end.
    Usage: reweave goto STEP|end"""
    steps = replay.facts["steps"]
    if argument != "end" and not (argument.isdecimal() and 1 <= int(argument) <= steps):
        raise gdb.GdbError(f"Give a step from 1 to {steps}, or `end`.")
    replay.go_to(0 if argument == "end" else int(argument))


def add_command(name: str, replay: Replay, action: Callable[[Replay, str], None]) -> None:
    class Command(gdb.Command):
        __doc__ = "\n".join(line.strip() for line in (action.__doc__ or "").splitlines())

        def invoke(self, argument: str, _from_terminal: bool) -> None:
            action(replay, argument.strip())

    Command(f"reweave {name}", gdb.COMMAND_RUNNING)


class Prefix(gdb.Command):
    """Move through the replay, and look at its tasks."""

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        if argument:
            raise gdb.GdbError(f"There is no command `reweave {argument}`. `help reweave` lists them.")
        gdb.execute("help reweave")


def start(facts_path: str) -> None:
    with open(facts_path, encoding="utf-8") as file:
        replay = Replay(json.load(file))
    for setting in SETTINGS:
        gdb.execute(setting, to_string=True)
    Prefix("reweave", gdb.COMMAND_RUNNING, prefix=True)
    actions = {
        "tasks": list_tasks,
        "stack": show_stack,
        "apply": apply_to_task,
        "next": next_switch,
        "back": previous_switch,
        "goto": go_to_step,
    }
    for name, action in actions.items():
        add_command(name, replay, action)
    FoldRuntime(replay)
    ThreadLocal("tls")
    gdb.events.new_objfile.connect(replay.attach)
    print(f"reweave: commands are reweave {', '.join(actions)}; see `help reweave`")
