"""Where the lines and the calls of a function are in its x86-64 code."""

import contextlib
import re
from typing import Any

import gdb  # type: ignore

from reweave_probe import read, register

LONGEST_INSTRUCTION = 15
# Such as "call *0x8(%rax,%rbx,8)", "call 0x1030 <f@plt>" or "jmp *0x2fe2(%rip) # 0x4018 <f@got.plt>".
BRANCH = re.compile(r"(?:\w+ )?(?P<kind>call|jmp)q? +(?P<operand>\S+)(?:.*# (?P<slot>0x\w+))?")
MEMORY_OPERAND = re.compile(
    r"\*(?P<offset>-?0x\w+)?\((?:%(?P<base>\w+))?(?:,%(?P<index>\w+),(?P<scale>\d))?\)"
)


def instructions(first: int, last: int) -> list[dict[str, Any]]:
    with gdb.with_parameter("disassembly-flavor", "att"):
        return list(gdb.newest_frame().architecture().disassemble(first, last))


def instruction_before(address: int) -> int | None:
    """Decoding that starts in the middle of an instruction soon falls into step, so where no line gives a
    start, any start some way back will do."""
    line_start = gdb.find_pc_line(address - 1).pc
    for first in [line_start] if line_start else range(address - 4 * LONGEST_INSTRUCTION, address):
        with contextlib.suppress(gdb.MemoryError):
            last = instructions(first, address - 1)[-1]
            if last["addr"] + last["length"] == address:
                return int(last["addr"])
    return None


def function_at(address: int) -> gdb.Block | None:
    """The function as it was compiled, with all that was inlined into it."""
    found = None
    with contextlib.suppress(RuntimeError):
        block = gdb.block_for_pc(address)
        while block is not None and not block.is_static and not block.is_global:
            found = block if block.function else found
            block = block.superblock
    return found


def line_starts(function: gdb.Block) -> set[int]:
    """Leaves out a prologue, during which the variables are not in their places yet."""
    entry = int(function.function.value().address)
    starts = [
        row.pc
        for row in function.function.symtab.linetable()
        if function.start <= row.pc < function.end
        and (owner := function_at(row.pc)) is not None
        and owner.start == function.start
    ]
    # Optimised code has a second row at the entry, for the first statement.
    return set(starts) if starts.count(entry) > 1 else set(starts) - {entry}


def calls_in(starts: set[int]) -> dict[int, str]:
    """The text of each call in the lines that begin at `starts`, by its address."""
    calls = {}
    for start in starts:
        for instruction in instructions(start, gdb.find_pc_line(start).last or start):
            if (branch := BRANCH.match(instruction["asm"])) and branch["kind"] == "call":
                calls[instruction["addr"]] = instruction["asm"]
    return calls


def is_indirect(call: str) -> bool:
    return "*" in call.split("<")[0] and "#" not in call


def target_of(text: str) -> int:
    """Where a call leads, past any stub of the linker's. An indirect one must be the next instruction."""
    branch = BRANCH.match(text)
    assert branch is not None
    operand, frame = branch["operand"], gdb.newest_frame()
    if branch["slot"]:
        return read("Q", int(branch["slot"], 16))[0]
    if operand.startswith("*%") and ":" not in operand:
        return register(frame, operand[2:])
    if memory := MEMORY_OPERAND.fullmatch(operand):
        base, index = (register(frame, name) if name else 0 for name in memory.group("base", "index"))
        return read(
            "Q", (int(memory["offset"] or "0", 16) + base + index * int(memory["scale"] or 1)) % 2**64
        )[0]
    if operand.startswith("*"):
        return 0
    target = int(operand, 16)
    if "@plt>" in text:
        jumps = (each["asm"] for each in instructions(target, target + 4) if BRANCH.match(each["asm"]))
        return next(map(target_of, jumps), target)
    return target
