"""Lets the engine patch instructions that have a breakpoint on them. See engine/platform/detour.h."""

import os

import gdb  # type: ignore

from reweave_probe import register


class PatchRequest(gdb.Breakpoint):
    """gdb keeps the byte that a breakpoint covers, and would undo a patch that it has not written itself."""

    def __init__(self) -> None:
        super().__init__("-qualified reweave_probe_patch", internal=True)
        self.silent = True

    def stop(self) -> bool:
        code, buffer, size = (register(gdb.newest_frame(), name) for name in ("rdi", "rsi", "rdx"))
        program = gdb.selected_inferior()
        old = bytes(program.read_memory(code, size))
        program.write_memory(code, program.read_memory(buffer, size))
        program.write_memory(buffer, old)
        return False


def serve_patches(engine: str) -> None:
    def attach(event: gdb.NewObjFileEvent) -> None:
        if os.path.realpath(event.new_objfile.filename or "") == engine:
            gdb.events.new_objfile.disconnect(attach)
            PatchRequest()

    gdb.events.new_objfile.connect(attach)
