"""The memory that each of the user's watchpoints watches, which gdb does not tell."""

import contextlib
from typing import NamedTuple

import gdb  # type: ignore

COMMANDS = {
    gdb.BP_WATCHPOINT: "watch",
    gdb.BP_HARDWARE_WATCHPOINT: "watch",
    gdb.BP_READ_WATCHPOINT: "rwatch",
    gdb.BP_ACCESS_WATCHPOINT: "awatch",
}


class Watch(NamedTuple):
    number: int
    command: str
    expression: str  # As the user gave it.
    address: int | None  # None for an expression such as `a + b`.
    type: gdb.Type

    def plain_expression(self) -> str:
        """Means the same in every frame, and in the next replay."""
        if self.address is None:
            return self.expression
        return f"*(unsigned char (*)[{self.type.sizeof}]) {self.address:#x}"

    def value(self) -> str:
        try:
            if self.address is None:
                return str(gdb.parse_and_eval(self.expression))
            return str(gdb.Value(self.address).cast(self.type.pointer()).dereference())
        except gdb.error:
            return "<unreadable>"


class Watches:
    def __init__(self) -> None:
        self.known: dict[int, Watch] = {}
        gdb.events.breakpoint_created.connect(self.note)

    def note(self, point: gdb.Breakpoint) -> None:
        if not point.visible or point.type not in COMMANDS:
            return
        with contextlib.suppress(gdb.error):
            value = gdb.parse_and_eval(point.expression.removeprefix("-location "))
            if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
                value = value.referenced_value()
            address = None if value.address is None else int(value.address)
            self.known[point.number] = Watch(
                point.number, COMMANDS[point.type], point.expression, address, value.type
            )

    def among(self, points: list[gdb.Breakpoint]) -> list[Watch]:
        return [self.known[point.number] for point in points if point.number in self.known]

    def set_again(self, watches: list[Watch]) -> None:
        """gdb deletes a watchpoint on a local variable when the program starts again."""
        left = {point.number for point in gdb.breakpoints()}
        for watch in watches:
            if watch.number in left or watch.address is None:
                continue
            print(f"reweave: watchpoint {watch.number} ({watch.expression}) goes on under a new number")
            gdb.set_convenience_variable(
                "_reweave_watched", gdb.Value(watch.address).cast(watch.type.pointer())
            )
            gdb.execute(f"{watch.command} -location *$_reweave_watched")
            number = max(self.known)
            self.known[number] = watch._replace(number=number)
