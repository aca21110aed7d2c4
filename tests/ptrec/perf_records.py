"""The records of a perf.data file, as bytes."""
import struct
from typing import NamedTuple

TIME_SHIFT, TIME_MULT, TIME_ZERO = 31, 894784853, 2**64 - 400 * 10**9  # a 2.4 GHz counter
TRACE_ID, TRACKING_ID = 10000, 20000  # sample IDs of the two events; the CPU is added
KERNEL, USER = 1, 2
FIRST_USER_RECORD, AUXTRACE = 64, 71
AUX_TRUNCATED, AUX_OVERWRITE, AUX_COLLISION, AUX_RAW = 1, 2, 8, 0x100
SWITCH_OUT = COMM_EXEC = 1 << 13


class Stamp(NamedTuple):
    """Who, when and where. The CPU is -1 in a per-thread recording."""
    pid: int
    tid: int
    tsc: int
    cpu: int

    def later(self, ticks: int) -> "Stamp":
        return self._replace(tsc=self.tsc + ticks)


def nanoseconds(tsc: int) -> int:
    """Time 0 marks what perf found in place when it started."""
    return tsc and ((tsc * TIME_MULT >> TIME_SHIFT) + TIME_ZERO) % 2**64


def padded(text: str, unit: int = 8) -> bytes:
    raw = text.encode() + b"\0"
    return raw + bytes(-len(raw) % unit)


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def kind_of(data: bytes) -> int:
    return int.from_bytes(data[:4], "little")


def stamped(kind: int, body: bytes, at: Stamp, misc: int = 0, event: int = TRACKING_ID) -> bytes:
    trailer = struct.pack("<iiQ", at.pid, at.tid, nanoseconds(at.tsc))
    if at.cpu >= 0:
        trailer += struct.pack("<II", at.cpu, 0)
    return record(kind, body + trailer + struct.pack("<Q", event + max(at.cpu, 0)), misc)


def comm(at: Stamp, name: str, is_exec: bool = True) -> bytes:
    body = struct.pack("<ii", at.pid, at.tid) + padded(name[:15])
    return stamped(3, body, at, COMM_EXEC * is_exec)


def mmap(at: Stamp, start: int, end: int, offset: int, path: str, inode: int = 0) -> bytes:
    body = struct.pack("<iiQQQ8xQ8xII", at.pid, at.tid, start, end - start, offset, inode, 5, 2)
    return stamped(10, body + padded(path), at, USER)


def kernel_mmap(start: int, size: int, offset: int, name: str) -> bytes:
    """As perf makes it up at the start: time and sample ID are 0."""
    body = struct.pack("<iiQQQ", -1, 0, start, size, offset) + padded(name)
    return record(1, body + bytes(32), KERNEL)


def text_poke(at: Stamp, address: int, old: bytes, new: bytes) -> bytes:
    body = struct.pack("<QHH", address, len(old), len(new)) + old + new
    return stamped(20, body + bytes(-len(body) % 8), at, KERNEL)


def lost(at: Stamp, count: int) -> bytes:
    return stamped(2, struct.pack("<QQ", TRACKING_ID + at.cpu, count), at)


def fork(child: Stamp, parent_pid: int) -> bytes:
    body = struct.pack("<4iQ", child.pid, parent_pid, child.tid, parent_pid, nanoseconds(child.tsc))
    return stamped(7, body, child)


def thread_exit(at: Stamp) -> bytes:
    return stamped(4, struct.pack("<4iQ", at.pid, 1, at.tid, 1, nanoseconds(at.tsc)), at)


def without_time(data: bytes) -> bytes:
    """A per-thread record, as the kernel writes it unless perf is given -T."""
    if kind_of(data) >= FIRST_USER_RECORD:
        return data
    return data[:6] + struct.pack("<H", len(data) - 8) + data[8:-16] + data[-8:]


def switch(at: Stamp, out: bool) -> bytes:
    return stamped(14, b"", at, SWITCH_OUT * out)


def switch_cpu_wide(at: Stamp, out: bool, other_pid: int, other_tid: int) -> bytes:
    return stamped(15, struct.pack("<ii", other_pid, other_tid), at, SWITCH_OUT * out)


def itrace_start(at: Stamp) -> bytes:
    return stamped(12, struct.pack("<ii", at.pid, at.tid), at, event=TRACE_ID)


def aux(at: Stamp, offset: int, size: int, flags: int = 0) -> bytes:
    return stamped(11, struct.pack("<QQQ", offset, size, flags), at, event=TRACE_ID)


def aux_hardware_id(at: Stamp, value: int) -> bytes:
    return stamped(21, struct.pack("<Q", value), at, event=TRACE_ID)


def auxtrace(at: Stamp, buffer: int, offset: int, data: bytes) -> bytes:
    data += bytes(-len(data) % 8)
    body = struct.pack("<QQQIiiI", len(data), offset, at.tsc, buffer, at.tid, at.cpu, 0)
    return record(AUXTRACE, body) + data


def auxtrace_info(kind: int, private: list[int]) -> bytes:
    return record(70, struct.pack(f"<II{len(private)}Q", kind, 0, *private))


def id_index(cpus: int) -> bytes:
    entries = [struct.pack("<QQqq", event + cpu, cpu, cpu, -1)
               for event in (TRACE_ID, TRACKING_ID) for cpu in range(cpus)]
    return record(69, struct.pack("<Q", len(entries)) + b"".join(entries))


def time_conversion() -> bytes:
    return record(79, struct.pack("<5QBB6x", TIME_SHIFT, TIME_MULT, TIME_ZERO, 0, 0, 1, 0))


def finished_round() -> bytes:
    return record(68, b"")
