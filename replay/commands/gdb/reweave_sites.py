"""Lets gdb work on instructions that the engine has patched. engine/platform/detour.cpp has the layout."""

import contextlib
import os
from typing import Any, NamedTuple

import gdb  # type: ignore
from gdb.unwinder import Unwinder, register_unwinder  # type: ignore

from reweave_probe import read, register

STUB_BYTES = 128
FIELDS_AT = 104
SIGNATURE = int.from_bytes(b"reweave\0", "little")
# Where a stub has its copy of the instruction, and where the padding after that ends.
COPY_AT, COPY_END = 21, 36
TRAP = (0xCD, 0x04)
REGISTERS = ("rsp", "rbp", "rax", "rbx", "rcx", "rdx", "rsi", "rdi", *(f"r{each}" for each in range(8, 16)))


class Copy(NamedTuple):
    """The copy of a patched instruction, which runs in its place."""

    address: int
    original_end: int


def copy_at(address: int) -> Copy | None:
    """The copy that is about to run at `address`, or has just run."""
    stub = address - address % STUB_BYTES
    if COPY_AT <= address - stub <= COPY_END:
        with contextlib.suppress(gdb.MemoryError):
            _, end, signature = read("3Q", stub + FIELDS_AT)
            return Copy(stub + COPY_AT, end) if signature == SIGNATURE else None
    return None


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class CopyUnwinder(Unwinder):  # type: ignore[misc]
    """A watchpoint stops the program in a copy. This makes that look like a call from the original."""

    def __init__(self) -> None:
        super().__init__("reweave")

    def __call__(self, frame: Any) -> Any:
        place = frame.read_register("rip")
        copy = copy_at(int(place)) if frame.level() == 0 else None
        if copy is None:
            return None
        info = frame.create_unwind_info(FrameId(frame.read_register("rsp"), gdb.Value(copy.address)))
        info.add_saved_register("rip", gdb.Value(copy.original_end).cast(place.type))
        for name in REGISTERS:
            info.add_saved_register(name, frame.read_register(name))
        return info


class PatchRequest(gdb.Breakpoint):
    """gdb would undo a patch that lies under one of its breakpoints, unless it has written that itself."""

    def __init__(self) -> None:
        super().__init__("-qualified reweave_probe_patch", internal=True)
        self.silent = True

    def stop(self) -> bool:
        address, source, size = (register(gdb.newest_frame(), name) for name in ("rdi", "rsi", "rdx"))
        program = gdb.selected_inferior()
        program.write_memory(address, program.read_memory(source, size))
        return False


class Return(gdb.Breakpoint):
    """Stops when a task is back in `frame`."""

    def __init__(self, frame: gdb.Frame) -> None:
        super().__init__(f"*{frame.pc():#x}", internal=True)
        self.silent = True
        self.stack = register(frame, "rsp")

    def stop(self) -> bool:
        return register(gdb.newest_frame(), "rsp") == self.stack


def leave_trap() -> None:
    """If a trap ends its line, `next` and `step` stop in its handler. This goes on to the next line."""
    signal = gdb.newest_frame().older() if gdb.selected_inferior().pid != 0 else None
    trapped = signal.older() if signal is not None and signal.type() == gdb.SIGTRAMP_FRAME else None
    if trapped is None or read("2B", trapped.pc() - len(TRAP)) != TRAP:
        return
    back = Return(trapped)
    try:
        gdb.execute("continue", to_string=True)
        if back.hit_count != 0:
            gdb.execute("frame")
    finally:
        back.delete()


def support_sites(engine: str) -> None:
    def attach(event: gdb.NewObjFileEvent) -> None:
        if os.path.realpath(event.new_objfile.filename or "") == engine:
            gdb.events.new_objfile.disconnect(attach)
            PatchRequest()

    gdb.events.new_objfile.connect(attach)
    register_unwinder(None, CopyUnwinder())
    for command in ("next", "step"):
        gdb.execute(f"define hookpost-{command}\npython import {__name__}; {__name__}.leave_trap()\nend")
