"""gdb's reverse commands. Each says which moments of the past it may stop at, and takes the latest."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import gdb  # type: ignore

from reweave_code import calls_in, function_at, instruction_before, is_indirect, line_starts, target_of
from reweave_history import Chooser, History
from reweave_hits import Access, Hit, Moment, Query
from reweave_probe import probe, register
from reweave_travel import Travel


class UserStop(NamedTuple):
    """A note on a hit: one of the user's breakpoints or watchpoints would stop here."""

    number: int


class Call(NamedTuple):
    """One call of a function that has not returned."""

    function: str | None
    callers_stack: int


class Line(NamedTuple):
    """A note on a hit: the program is in this line of this call."""

    call: Call
    number: int


class Entry(NamedTuple):
    """A note on a hit: this call begins. Earlier hits with the same Call were in another call."""

    call: Call


def inlined_frames(frame: gdb.Frame) -> Iterator[gdb.Frame]:
    """`frame`, and those that it is inlined into."""
    yield frame
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
        yield frame


def call_of(frame: gdb.Frame) -> Call:
    caller = list(inlined_frames(frame))[-1].older()
    return Call(frame.name(), register(caller, "rsp") if caller else 0)


def function_of(frame: gdb.Frame) -> gdb.Block | None:
    # A return address may lie just past its function.
    return function_at(frame.pc() - (frame.pc() != gdb.newest_frame().pc()))


def stops_if(number: int, condition: str | None) -> UserStop | None:
    try:
        return UserStop(number) if not condition or gdb.parse_and_eval(condition) else None
    except gdb.error:
        return UserStop(number)


def last_hit(hits: list[Hit], _is_whole: bool) -> Hit | None:
    return hits[-1] if hits else None


def start_of_last_line(hits: list[Hit], is_whole: bool) -> Hit | None:
    """A line may be in several pieces, and the first is where it starts. A stop of the user's on the way to
    there comes first."""
    start = stop = None
    begun: set[Call] = set()
    for hit in reversed(hits):
        if isinstance(hit.note, Entry):
            begun.add(hit.note.call)
        elif isinstance(hit.note, UserStop):
            stop = stop or hit
        elif hit.note.call not in begun:
            if start is not None and hit.note != start.note:
                return start
            if stop is not None:
                return stop
            start = hit
    return (stop or start) if is_whole else None


class Reverse:
    def __init__(self, travel: Travel) -> None:
        self.travel, self.replay = travel, travel.replay
        self.present: Moment | None = None
        gdb.events.cont.connect(self.forget_present)

    def forget_present(self, _event: gdb.ThreadEvent) -> None:
        self.present = None

    def to_last_stop(self, argument: str) -> None:
        """Go backwards until a breakpoint or a watchpoint stops the program, or to the start of the run.
        Usage: reverse-continue [N]"""
        for _ in range(count_in(argument)):
            self.go_back(self.users_query(), last_hit, otherwise=Moment(0))

    def to_previous_line(self, argument: str) -> None:
        """Go back to the start of the previous line of this task, passing over calls.
        Usage: reverse-next [N]"""
        for _ in range(count_in(argument)):
            self.go_back(self.lines_query(self.present_frames()), start_of_last_line)

    def into_previous_line(self, argument: str) -> None:
        """Go back to the start of the previous line of this task, also within a call of your own code.
        Usage: reverse-step [N]"""
        for _ in range(count_in(argument)):
            self.go_back(self.lines_query(self.present_frames(), enters_calls=True), start_of_last_line)

    def to_call(self, _argument: str) -> None:
        """Go back to just before the selected frame was called.
        Usage: reverse-finish"""
        probe()
        frame = gdb.selected_frame()
        caller = frame.older()
        if caller is None:
            raise gdb.GdbError('"reverse-finish" is not meaningful in the outermost frame.')
        address = instruction_before(caller.pc()) if frame.type() == gdb.NORMAL_FRAME else None
        if address is None:
            caller.select()
            self.to_previous_line("")
            return
        stack = register(caller, "rsp")
        query = self.users_query()
        add(query, address, lambda: True if register(gdb.newest_frame(), "rsp") == stack else None)
        self.go_back(query, last_hit)

    def users_query(self) -> Query:
        probe()
        points = [point for point in gdb.breakpoints() if point.visible and point.enabled]
        query = Query({}, [])
        for point in points:
            judge = partial(stops_if, point.number, point.condition)
            if point.type in (gdb.BP_BREAKPOINT, gdb.BP_HARDWARE_BREAKPOINT):
                for location in point.locations:
                    if location.enabled:
                        add(query, location.address, judge)
            query.watches.extend((watch, judge) for watch in self.travel.watches.among([point]))
        return query

    def present_frames(self) -> list[gdb.Frame]:
        """The user's selected frame and the user's that called it, with all that they are inlined into."""
        probe()
        own = self.replay.users_frame(gdb.selected_frame())
        if own is None:
            raise gdb.GdbError(
                "This task is in no function that has lines. Use a breakpoint and reverse-continue."
            )
        frames = list(inlined_frames(own))
        caller = self.replay.users_frame(frames[-1].older())
        return frames + (list(inlined_frames(caller)) if caller else [])

    def lines_query(self, frames: list[gdb.Frame], enters_calls: bool = False) -> Query:
        query = self.users_query()
        calls = {call_of(frame) for frame in frames}
        thread = register(gdb.newest_frame(), "fs_base")
        followed: set[int] = set()

        def line() -> Line | None:
            if register(gdb.newest_frame(), "fs_base") != thread:
                return None
            for frame in inlined_frames(gdb.newest_frame()):
                if self.replay.is_users(frame) if enters_calls else call_of(frame) in calls:
                    return Line(call_of(frame), frame.find_sal().line)
            return None

        def entry() -> Entry | None:
            call = call_of(list(inlined_frames(gdb.newest_frame()))[-1])
            return Entry(call) if call in calls else None

        def follow(function: gdb.Block | None) -> set[int]:
            if function is None or function.start in followed:
                return set()
            followed.add(function.start)
            starts = line_starts(function)
            add(query, int(function.function.value().address), entry)
            for address in starts:
                add(query, address, line)
            return starts

        def follow_call(text: str) -> None:
            callee = function_at(target_of(text))
            if callee is not None and self.replay.is_users_source(callee.function.symtab.fullname()):
                follow(callee)

        starts = set().union(*(follow(function_of(frame)) for frame in frames))
        for address, text in calls_in(starts).items() if enters_calls else ():
            if is_indirect(text):
                add(query, address, partial(follow_call, text))
            else:
                follow_call(text)
        return query

    def go_back(self, query: Query, choose: Chooser, otherwise: Moment | None = None) -> None:
        with self.travel.quietly():
            history = History(self.travel, self.present)
            found = history.find(query, choose)
            assert history.present is not None
            self.present = history.go_to(found.when if found else otherwise or history.present)
            if found is None:
                print("\nNo more reverse-execution history.")
            elif isinstance(found.note, UserStop):
                announce(found)
        self.travel.describe_place()
        gdb.execute("display")


def add(query: Query, address: int, judge: Callable[[], Any]) -> None:
    query.addresses.setdefault(address, []).append(judge)


def count_in(argument: str) -> int:
    try:
        return int(gdb.parse_and_eval(argument)) if argument else 1
    except gdb.error as error:
        raise gdb.GdbError(str(error)) from None


def announce(hit: Hit) -> None:
    """In gdb's own words. Going backwards, the old value is the later one."""
    if not isinstance(hit.when, Access):
        print(f"\nBreakpoint {hit.note.number}")
        return
    access = hit.when
    print(f"\nWatchpoint {access.watch.number}: {access.watch.expression}\n")
    if access.before == access.after:
        print(f"Value = {access.after}")
    else:
        print(f"Old value = {access.after}\nNew value = {access.before}")
