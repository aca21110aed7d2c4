"""The side-band records of a run, the same for either protocol."""
from collections.abc import Iterator

import perf_records as records
from emulator import CpuEvent, Run
from perf_records import Stamp


class Sideband:
    def __init__(self, run: Run, per_thread: bool, system_wide: bool = False) -> None:
        self.run, self.per_thread, self.system_wide = run, per_thread, system_wide
        self.threads = {run.pid: 0}  # numbered in order of appearance
        self.started: set[tuple[int, int]] = set()
        self.exits = {event.tid: event for event in run.events if event.word == "out"}

    def stamp(self, event: CpuEvent) -> Stamp:
        return Stamp(self.run.pid, event.tid, event.tsc, -1 if self.per_thread else event.cpu)

    def buffer(self, event: CpuEvent) -> int:
        """The number of the AUX buffer that gets the trace."""
        return self.threads[event.tid] if self.per_thread else event.cpu

    def process(self) -> Iterator[bytes]:
        at = self.stamp(self.run.events[0]._replace(tid=self.run.pid)).later(-2400)
        yield records.comm(at, self.run.name)
        for mapping in self.run.maps:
            yield records.mmap(at.later(100), *mapping)

    def switch(self, event: CpuEvent) -> Iterator[bytes]:
        at, out = self.stamp(event), event.word == "out"
        if event.tid not in self.threads:
            self.threads[event.tid] = len(self.threads)
            yield records.fork(at.later(-10), self.run.pid)
        exits = self.exits.get(event.tid) == event and not self.per_thread
        if exits:
            yield records.thread_exit(at)
        if self.system_wide:
            idle = at._replace(pid=0, tid=0)
            old, new = (at, idle) if out else (idle, at)
            yield records.switch_cpu_wide(old, True, new.pid, new.tid)
            yield records.switch_cpu_wide(new.later(5), False, old.pid, old.tid)
            return
        if not self.per_thread and not exits:  # the kernel has stopped following the thread
            yield records.switch(at, out)
        if (at.cpu, at.tid) not in self.started:
            self.started.add((at.cpu, at.tid))
            yield records.itrace_start(at.later(10))
