"""Reads and writes the engine's probe (engine/platform/debugger.h).

All tasks share one real thread, so gdb's own thread commands know nothing of them. The probe says which tasks
there are, and calls a function between steps to stop in.
"""

import contextlib
import struct
from collections.abc import Iterator
from typing import NamedTuple

import gdb  # type: ignore

REGISTERS = ("rip", "rsp", "fs_base", "rbx", "rbp", "r12", "r13", "r14", "r15")
END = 2**63  # As a step to stop at: the end of the run.


class Probe(NamedTuple):
    stop_at_step: int
    stop_at_switch: int
    is_muted: int
    follows_fork: int
    step: int
    task: int
    turn: int
    turn_before: int
    ended: int
    ending: int
    process_ended: int
    forked_task: int
    own_task: int
    process: int
    task_count: int
    tasks: int
    registers: int
    op_offset: int
    object_offset: int
    ready_index_offset: int
    outside_offset: int
    process_offset: int
    object_id_offset: int


def read(layout: str, address: int) -> tuple[int, ...]:
    return struct.unpack(layout, gdb.selected_inferior().read_memory(address, struct.calcsize(layout)))


def is_running() -> bool:
    return bool(gdb.selected_inferior().pid != 0)


def probe_address() -> int:
    with contextlib.suppress(gdb.error):
        if is_running():
            return int(gdb.parse_and_eval("(unsigned long) &reweave_probe"))
    raise gdb.GdbError("The replay is not running. `reweave goto STEP` or `run` starts it.")


def probe(address: int = 0) -> Probe:
    return Probe(*read(f"{len(Probe._fields)}Q", address or probe_address()))


def write_probe(field: str, value: int) -> None:
    gdb.selected_inferior().write_memory(
        probe_address() + 8 * Probe._fields.index(field), struct.pack("Q", value)
    )


def aim(step: int = END, at_switch: bool = False) -> None:
    write_probe("stop_at_step", step)
    write_probe("stop_at_switch", at_switch)


def register(frame: gdb.Frame, name: str) -> int:
    return int(frame.read_register(name)) % 2**64


def is_between_steps() -> bool:
    return gdb.newest_frame().name() == "reweave_probe_stop" and not probe().ended


def task_address(task: int) -> int:
    """0 if the task has finished."""
    return read("Q", probe().tasks + 8 * task)[0]


def is_local(task: int) -> bool:
    """Whether an unfinished task belongs to the process that gdb is attached to."""
    state = probe()
    return state.process == 0 or read("Q", task_address(task) + state.process_offset)[0] == state.process


def set_registers(values: tuple[int, ...]) -> None:
    for name, value in zip(REGISTERS, values, strict=True):
        gdb.newest_frame().select()
        gdb.execute(f"set var ${name} = {value}", to_string=True)


@contextlib.contextmanager
def viewing(task: int) -> Iterator[bool]:
    """Lends the thread a parked task's registers. Gives whether the task has a stack."""
    state = probe()
    level = gdb.selected_frame().level()
    own = tuple(register(gdb.newest_frame(), name) for name in REGISTERS)
    parked = read(f"{len(REGISTERS)}Q", state.registers + 8 * len(REGISTERS) * task)
    lends = task != state.own_task and parked[0] != 0 and is_local(task)
    try:
        if lends:
            set_registers(parked)
        yield lends or task == state.own_task
    finally:
        if lends:
            set_registers(own)
        gdb.execute(f"select-frame level {level}")
