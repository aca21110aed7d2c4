"""Lays out ETMv4 as `perf record -e cs_etm//u` does."""
import collections
from collections.abc import Iterator

import coresight
import perf_records as records
from coresight import Units
from emulator import Run
from perf_file import PMU_TYPE, Header
from sideband import Sideband

ETMV4_MAGIC = 0x4040404040404040
TRACE_ID_UNUSED = 1 << 31


def config(units: Units) -> int:
    return units.context_ids << 14 | units.timestamps << 28


def metadata(units: Units, cpus: int, version: int) -> bytes:
    private = [version, PMU_TYPE << 32 | cpus, 0]
    for cpu in range(cpus):
        trace_id = coresight.legacy_trace_id(cpu) | (TRACE_ID_UNUSED if units.hardware_ids else 0)
        parameters = list(units.registers(trace_id).values())
        if version == 2:
            parameters.append(1)  # timestamps are the counter that perf's clock uses
        private += [ETMV4_MAGIC, cpu, *([len(parameters)] if version else []), *parameters]
    return records.auxtrace_info(3, private)


def hardware_id(units: Units, cpu: int) -> int:
    per_sink = (0x5100 + cpu) << 8 | 1 << 56 if units.hardware_ids == "per-sink" else 0
    return units.trace_id(cpu) | per_sink


def body(run: Run, header: Header, units: Units, version: int) -> Iterator[bytes]:
    sideband = Sideband(run, header.per_thread)
    yield records.time_conversion()
    yield metadata(units, run.cpus, version)
    if not header.per_thread:
        yield records.id_index(run.cpus)
    yield from sideband.process()

    written: dict[int, int] = collections.Counter()  # by AUX buffer
    announced = set()
    for stay in run.slices():
        cpu, at = stay.first.cpu, sideband.stamp(stay.last).later(-10)
        yield from sideband.switch(stay.first)
        if units.hardware_ids and cpu not in announced:
            announced.add(cpu)
            yield records.aux_hardware_id(sideband.stamp(stay.first), hardware_id(units, cpu))
        data, buffer = coresight.trace_of(run, stay), sideband.buffer(stay.first)
        if units.formatted:
            data = coresight.frames([(units.trace_id(cpu), data)])
        flags = records.AUX_TRUNCATED * stay.lost | records.AUX_RAW * (not units.formatted)
        yield records.aux(at, written[buffer], len(data), flags)
        yield from sideband.switch(stay.last)
        yield records.auxtrace(at, buffer, written[buffer], data)
        written[buffer] += len(data)
    yield records.finished_round()
