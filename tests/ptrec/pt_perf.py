"""Lays out Intel PT as `perf record -e intel_pt//u` does."""
import collections
import struct
from collections.abc import Iterator

import perf_records as records
from emulator import CpuEvent, Run
from perf_file import PMU_TYPE, Header
from sideband import Sideband

# Bits of the event's config.
CYC, MTC, TSC, NORETCOMP, BRANCH, MTC_PERIOD = 1 << 1, 1 << 9, 1 << 10, 1 << 11, 1 << 13, 15 << 14
POWER_EVENTS, PTWRITE = 1 << 4, 1 << 12 | 1 << 5
DEFAULT_CONFIG = 1 | MTC | TSC | BRANCH | 3 << 14 | 3 << 24
WAKEUP_BYTES = 1 << 16


def preamble(header: Header, system_wide: bool = False, snapshot: bool = False) -> list[bytes]:
    switch_records = 0 if header.per_thread else 3 if system_wide else 2
    private = [PMU_TYPE, records.TIME_SHIFT, records.TIME_MULT, records.TIME_ZERO, 1, TSC,
               NORETCOMP, switch_records, snapshot, not header.per_thread, MTC, MTC_PERIOD, 200, 2,
               CYC, 24, len(header.filter)]
    if header.filter:
        private += [word for word, in struct.iter_unpack("<Q", records.padded(header.filter))]
    return [records.time_conversion(), records.auxtrace_info(1, private)]


def stream(run: Run, sideband: Sideband) -> Iterator[bytes]:
    """All of the trace, copied whenever enough has piled up."""
    read: dict[int, int] = collections.Counter()  # by CPU
    written: dict[int, int] = collections.Counter()  # by AUX buffer

    def copy(event: CpuEvent, flags: int = 0) -> Iterator[bytes]:
        data = run.trace(event.cpu, read[event.cpu], event.offset)
        at, buffer = sideband.stamp(event), sideband.buffer(event)
        if data:
            yield records.aux(at, written[buffer], len(data), flags)
            yield records.auxtrace(at, buffer, written[buffer], data)
        read[event.cpu] = event.offset
        written[buffer] += len(data)

    for event in run.events:
        if event.word in ("cut", "lost"):
            yield from copy(event, records.AUX_TRUNCATED * (event.word == "lost"))
            continue
        yield from sideband.switch(event)
        if event.word == "out" and (sideband.per_thread
                                    or event.offset - read[event.cpu] > WAKEUP_BYTES):
            yield from copy(event)
    for event in {event.cpu: event for event in run.events}.values():
        yield from copy(event)


def ring_copy(at: records.Stamp, buffer: int, trace: bytes, size: int, whole: bool) -> bytes:
    """What a snapshot saves of a ring. Once perf takes that to have wrapped it saves all of it,
    and the offset is the place of writing."""
    if len(trace) < size and not whole:
        return records.auxtrace(at, buffer, 0, trace)
    return records.auxtrace(at, buffer, len(trace) % size, trace[-size:].rjust(size, b"\0"))


def snapshots(run: Run, sideband: Sideband, size: int) -> Iterator[bytes]:
    """The last `size` bytes of a CPU's buffer, each time that a thread leaves it."""
    for event in run.events:
        if event.word in ("in", "out"):
            yield from sideband.switch(event)
        if event.word == "out":
            yield ring_copy(sideband.stamp(event), event.cpu,
                            run.trace(event.cpu, 0, event.offset), size, whole=False)


def body(run: Run, header: Header, system_wide: bool, snapshot: int) -> Iterator[bytes]:
    sideband = Sideband(run, header.per_thread, system_wide)
    yield from preamble(header, system_wide, snapshot > 0)
    yield from sideband.process()
    yield from snapshots(run, sideband, snapshot) if snapshot else stream(run, sideband)
    yield records.finished_round()
