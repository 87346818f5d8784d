"""Breakpoints and watchpoints that note where they are hit, and let the program run on."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import gdb  # type: ignore

from reweave_probe import probe, probe_address
from reweave_watches import Watch

HOT_HITS = 200
WATCH_CLASSES = {"watch": gdb.WP_WRITE, "rwatch": gdb.WP_READ, "awatch": gdb.WP_ACCESS}


class Moment(NamedTuple):
    step: int
    address: int = 0  # Of the instruction that is next. 0 is the start of the step.
    visit: int = 0  # From 1.


class Access(NamedTuple):
    """A hit of a watchpoint, which stops the program after the instruction that made it."""

    watch: Watch
    step: int
    visit: int
    address_after: int
    before: str
    after: str


class Hit(NamedTuple):
    when: Moment | Access
    note: Any


class Query(NamedTuple):
    """Each function is called at a hit. It returns a note on it, or None if the hit is of no interest. It
    may also add addresses, and then the search is made again."""

    addresses: dict[int, list[Callable[[], Any]]]
    watches: list[tuple[Watch, Callable[[], Any]]]


class Listener(gdb.Breakpoint):
    """Counts its hits in each step, and stops the program if `heard(step, visit)` says so."""

    def __init__(self, heard: Callable[[int, int], bool], *where: Any) -> None:
        super().__init__(*where, internal=True)
        self.silent = True
        self.heard = heard
        self.probe = probe_address()
        self.visits: Counter[int] = Counter()

    def stop(self) -> bool:
        step = probe(self.probe).step
        self.visits[step] += 1
        return self.heard(step, self.visits[step])


class Listeners:
    """Sets breakpoints for one replay. One in a library that is not loaded yet is set when it is."""

    def __init__(self) -> None:
        self.by_address: dict[int, Listener] = {}
        self.on_watches: list[Listener] = []
        self.waiting: dict[int, Callable[[int, int], bool]] = {}

    def at(self, address: int, heard: Callable[[int, int], bool]) -> None:
        try:
            gdb.selected_inferior().read_memory(address, 1)
            self.by_address[address] = Listener(heard, f"*{address:#x}")
        except gdb.MemoryError:
            self.waiting[address] = heard

    def on(self, watch: Watch, heard: Callable[[Access], bool]) -> None:
        value = watch.value()

        def accessed(step: int, visit: int) -> bool:
            nonlocal value
            before, value = value, watch.value()
            return heard(Access(watch, step, visit, gdb.newest_frame().pc(), before, value))

        self.on_watches.append(
            Listener(accessed, watch.plain_expression(), gdb.BP_WATCHPOINT, WATCH_CLASSES[watch.command])
        )

    def set_waiting(self, _event: gdb.NewObjFileEvent) -> None:
        waiting, self.waiting = self.waiting, {}
        for address, heard in waiting.items():
            self.at(address, heard)


@contextlib.contextmanager
def listening() -> Iterator[Listeners]:
    listeners = Listeners()
    gdb.events.new_objfile.connect(listeners.set_waiting)
    try:
        yield listeners
    finally:
        gdb.events.new_objfile.disconnect(listeners.set_waiting)
        for listener in [*listeners.by_address.values(), *listeners.on_watches]:
            if listener.is_valid():
                listener.delete()


class Search:
    """The hits in one stretch. A hit takes a millisecond, so an address that is hit again and again is
    left out until the program reaches one that is not, which it does when it leaves the loop."""

    def __init__(self, query: Query, skips_loops: bool) -> None:
        self.query, self.skips_loops = query, skips_loops
        self.hits: list[Hit] = []
        self.skipped: set[int] = set()
        self.heat: Counter[int] = Counter()
        self.miscounted: set[int] = set()  # The addresses that were ever skipped.
        self.gaps: list[int] = []  # Places in `hits` at which some may be missing.
        self.has_changed = False

    def accessed(self, judge: Callable[[], Any], access: Access) -> bool:
        self.keep(access, [judge])
        return False

    def reached(self, moment: Moment, may_skip: bool) -> bool:
        """Gives whether to stop the program, to change its breakpoints."""
        address = moment.address
        self.heat[address] += 1
        if self.skipped and self.heat[address] <= HOT_HITS // 2:
            self.skipped.clear()
            self.heat.clear()
            self.has_changed = True
        self.keep(moment, self.query.addresses.get(address, ()))
        if self.skips_loops and may_skip and self.heat[address] > HOT_HITS:
            self.skipped.add(address)
            self.miscounted.add(address)
            self.has_changed = True
            self.gaps.append(len(self.hits))
        return self.has_changed

    def keep(self, when: Moment | Access, judges: Iterable[Callable[[], Any]]) -> None:
        self.hits.extend(Hit(when, note) for judge in judges if (note := judge()) is not None)
        if self.skipped:
            self.gaps.append(len(self.hits))

    def has_changed_skipped(self) -> bool:
        has_changed, self.has_changed = self.has_changed, False
        return has_changed

    def vouches_for(self, hit: Hit | None) -> bool:
        """Whether nothing that was left out can lie between `hit` and the present."""
        if hit is not None and isinstance(hit.when, Moment) and hit.when.address in self.miscounted:
            return False
        index = -1 if hit is None else self.hits.index(hit)
        return not any(index < gap <= len(self.hits) for gap in self.gaps)
