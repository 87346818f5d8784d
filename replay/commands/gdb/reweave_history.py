"""Finds moments in the replay's past, and goes to them.

The method is rr's (O'Callahan and others, "Engineering Record and Replay for Deployability", 2017): replay a
stretch of the past with breakpoints set, note where they are hit, and replay once more up to the last hit. If
there is none, try a longer stretch. rr names a moment with a hardware counter. Here a moment is a step, an
instruction, and how many times that instruction has been reached since the step began.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import gdb  # type: ignore

from reweave_code import instruction_before
from reweave_hits import Access, Hit, Moment, Query, Search, listening
from reweave_probe import END, aim, is_running, probe, register
from reweave_travel import Travel

# A restart costs as much as a few thousand hits, so the first stretch is not short, and they grow fast.
FIRST_STRETCH = 200
STRETCH_GROWTH = 10
# The present is known by how many visits to its instruction are still to come in its step. With more than
# this many, counting would be slow, and it is taken to be the first visit with the same registers and frame.
MOST_VISITS_COUNTED = 1000
STATE_REGISTERS = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r12", "r13", "r14", "r15")
RED_ZONE = 128

# Given the hits before the present, oldest first, and whether they reach back to the start of the run, names
# the one to stop at, if it can.
Chooser = Callable[[list[Hit], bool], Hit | None]


def machine_state() -> tuple[Any, ...]:
    frame = gdb.newest_frame()
    low = register(frame, "rsp") - RED_ZONE
    caller = frame.older()
    high = register(caller, "rsp") if caller else low
    memory = b""
    with contextlib.suppress(gdb.MemoryError):
        memory = bytes(gdb.selected_inferior().read_memory(low, min(max(high - low, 1), 4096)))
    return memory, *(register(frame, name) for name in STATE_REGISTERS)


class History:
    """The past of the moment at which the program is stopped. Use it within Travel.quietly()."""

    def __init__(self, travel: Travel, present: Moment | None) -> None:
        self.travel = travel
        state, frame = probe(), gdb.newest_frame()
        self.steps = state.step
        self.present = present  # If it is not known, the first search finds it.
        if present is not None:
            return
        if state.ended or frame.name() == "reweave_probe_stop":
            self.present = Moment(END if state.ended else state.step)
            return
        self.address, self.state = frame.pc(), machine_state()
        never_ends = state.step == travel.replay.facts["endless_step"]
        self.visits_left = None if never_ends else self.count_visits_left()

    def count_visits_left(self) -> int | None:
        with listening() as listeners:
            listeners.at(self.address, lambda _, visit: visit > MOST_VISITS_COUNTED)
            aim(self.steps + 1)
            self.travel.resume()
            left = listeners.by_address[self.address].visits[self.steps]
        return left if left <= MOST_VISITS_COUNTED else None

    def find(self, query: Query, choose: Chooser) -> Hit | None:
        length, skips_loops = FIRST_STRETCH, True
        while True:
            first, addresses = max(self.steps - length, 0), len(query.addresses)
            search = self.search(query, first, skips_loops)
            if len(query.addresses) != addresses:
                continue
            found = choose(search.hits, first == 0)
            if not search.vouches_for(found):
                print("reweave: going through a long loop, turn by turn. Ctrl-C gives up.", flush=True)
                skips_loops = False
            elif found is not None or first == 0:
                return found
            else:
                length *= STRETCH_GROWTH

    def search(self, query: Query, first: int, skips_loops: bool) -> Search:
        present = self.present
        search = Search(query, skips_loops)
        self.travel.restart(first)
        if present == Moment(first):
            return search
        address = present.address if present else self.address
        earlier_hits: list[
            int
        ] = []  # For each visit to the present instruction, the number of hits before it.

        def reached(at: int, step: int, visit: int) -> bool:
            is_counted = at == address and step == self.steps
            if is_counted:
                earlier_hits.append(len(search.hits))
                if visit == present.visit if present else self.visits_left is None and self.looks_present():
                    return True
            return search.reached(Moment(step, at, visit), may_skip=at != address)

        with listening() as listeners:
            # gdb reports hits at one instruction in this order, and an access was made by the one before.
            for watch, judge in query.watches:
                listeners.on(watch, partial(search.accessed, judge))
            for at in {*query.addresses, address} - {0}:
                listeners.at(at, partial(reached, at))
            aim(present.step if present and not present.address else self.steps + 1)
            self.travel.resume()
            while search.has_changed_skipped() and not self.travel.is_at_probe:
                for at, listener in listeners.by_address.items():
                    listener.enabled = at not in search.skipped
                self.travel.resume()
        if present is None:
            visit = len(earlier_hits) - (self.visits_left or 0)
            # A signal that ends the step leaves the program at an instruction that it never reaches.
            self.present = Moment(self.steps, address, visit) if visit > 0 else Moment(self.steps + 1)
            if visit > 0:
                del search.hits[earlier_hits[visit - 1] :]
        return search

    def looks_present(self) -> bool:
        return machine_state() == self.state

    def go_to(self, when: Moment | Access) -> Moment | None:
        """Gives the moment at which the program then is, if that is known."""
        if isinstance(when, Access):
            earlier = self.moment_before(when)
            if earlier is None:
                return None
            when = earlier
        self.travel.restart(when.step)
        if when.address:
            wanted = (when.step, when.visit)
            with listening() as listeners:
                listeners.at(when.address, lambda *arrival: arrival == wanted)
                aim(when.step + 1)
                self.travel.resume()
            if not is_running() or gdb.newest_frame().pc() != when.address:
                raise gdb.GdbError("The program did not do the same again, so it cannot go back to there.")
        return when

    def moment_before(self, access: Access) -> Moment | None:
        """Replays to just after the access. Gives the moment before it, unless a jump made it."""
        self.travel.restart(access.step)
        address = instruction_before(access.address_after)
        with listening() as listeners:
            listeners.on(access.watch, lambda again: again.visit == access.visit)
            if address is not None:
                listeners.at(address, lambda *_: False)
            aim(access.step + 1)
            self.travel.resume()
            visit = 0 if address is None else listeners.by_address[address].visits[access.step]
        return Moment(access.step, address, visit) if address is not None and visit > 0 else None
