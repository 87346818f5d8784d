"""What gdb shows of a replay, in the terms of its report."""

import os
from typing import Any

import gdb  # type: ignore

from reweave_probe import is_between_steps, probe, read, task_address, viewing

NOT_READY = 0xFFFFFFFF
MOST_FRAMES_SEARCHED = 200


class Replay:
    """The recording's names, and which code is the user's. `facts` come from replay/commands/debugger.cpp."""

    def __init__(self, facts: dict[str, Any]) -> None:
        self.facts = facts
        self.runtime_modules = {os.path.realpath(path) for path in facts["runtime_modules"]}
        self.engine = os.path.realpath(facts["engine"])
        self.followed = self.process_of(facts["followed_task"])

    def process_of(self, task: int) -> int:
        """A process is known by its first task."""
        return int(self.facts["processes"][task])

    def leads_to_followed(self, process: int) -> bool:
        """Whether `process` is the one that gdb is to follow, or an ancestor of it."""
        ancestor = self.followed
        while ancestor > process:
            ancestor = self.process_of(self.facts["parents"][ancestor])
        return ancestor == process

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
        return self.is_users_source(self.source_of(frame)) and not self.is_runtime(frame)

    def is_users_source(self, path: str) -> bool:
        is_installed = path.startswith(tuple(self.facts["installed_folders"]))
        return bool(path) and not is_installed and not self.is_runtime_source(path)

    def users_frame(self, frame: gdb.Frame | None) -> gdb.Frame | None:
        """The innermost of the user's frames from `frame` outwards."""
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
            frame = self.users_frame(gdb.newest_frame()) if has_stack else None
            if frame is None:
                return ""
            place = frame.find_sal()
            return f"{os.path.basename(place.symtab.filename)}:{place.line}"
