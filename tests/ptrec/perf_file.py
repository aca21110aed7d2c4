"""The containers of perf's records: the file form, the pipe form, and compression."""
import ctypes
import dataclasses
import itertools
import re
import struct
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import perf_records as records
from perf_records import record

PMU_TYPE = 8
ATTR_SIZE = 128
BUILD_ID, HOSTNAME, RELEASE, ARCH, NRCPUS, CPUID, PMU_MAPPINGS, AUXTRACE = 2, 3, 4, 6, 7, 9, 16, 18
DIR_FORMAT, COMPRESSED, END_OF_FEATURES = 24, 27, 32
# Bits of perf_event_attr.
DISABLED, INHERIT, EXCLUDE_KERNEL, EXCLUDE_HV, MMAP, COMM = 0, 1, 5, 6, 8, 9
ENABLE_ON_EXEC, TASK, SAMPLE_ID_ALL, MMAP2, COMM_EXEC, CONTEXT_SWITCH = 12, 13, 18, 23, 24, 26


def string(text: str) -> bytes:
    raw = records.padded(text, 64)
    return struct.pack("<I", len(raw)) + raw


def build_id(path: Path | str) -> str | None:
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    found = re.search(r"Build ID: (\w{40})", notes)
    return found and found[1]


@dataclasses.dataclass
class Header:
    """What a recording says about itself. It has a tracing event, and a dummy for side-band."""
    pmu: str  # intel_pt or cs_etm
    config: int
    cpus: int
    per_thread: bool = False
    kernel: bool = False
    compressed: bool = False
    directory: bool = False
    build_ids: dict[str, str] = dataclasses.field(default_factory=dict)  # by path
    more_build_ids: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    texts: dict[int, str] = dataclasses.field(default_factory=dict)  # features, by number
    filter: str = ""
    timed: bool = True  # per-thread records can lack times

    def add_build_ids(self, paths: Iterable[str]) -> None:
        self.build_ids |= {path: found for path in sorted(set(paths)) if (found := build_id(path))}

    def events(self) -> Iterator[tuple[bytes, bytes]]:
        """Each event's perf_event_attr and sample IDs."""
        common = [DISABLED, INHERIT, EXCLUDE_HV, ENABLE_ON_EXEC, SAMPLE_ID_ALL]
        common += [] if self.kernel else [EXCLUDE_KERNEL]
        tracking = [MMAP, COMM, TASK, MMAP2, COMM_EXEC]
        tracking += [] if self.per_thread else [CONTEXT_SWITCH]
        sample_type = 1 | 2 | 4 | 1 << 16 | (0 if self.per_thread else 128)  # IP TID TIME ID CPU
        sample_type &= ~(0 if self.timed else 4)
        for kind, config, bits, first_id in ((PMU_TYPE, self.config, common, records.TRACE_ID),
                                             (1, 9, common + tracking, records.TRACKING_ID)):
            attr = struct.pack("<IIQQQQQ", kind, ATTR_SIZE, config, 1, sample_type, 4,
                               sum(1 << bit for bit in bits))
            yield (attr.ljust(ATTR_SIZE, b"\0"),
                   struct.pack(f"<{self.cpus}Q", *range(first_id, first_id + self.cpus)))

    def build_id_records(self, kind: int) -> bytes:
        return b"".join(
            record(kind, struct.pack("<i20sB3x", -1, bytes.fromhex(digits), 20)
                   + records.padded(path, 64), records.USER | 1 << 15)
            for path, digits in (*self.build_ids.items(), *self.more_build_ids))

    def features(self) -> dict[int, bytes]:
        intel = self.pmu == "intel_pt"
        features = {
            ARCH: string("x86_64" if intel else "aarch64"),
            NRCPUS: struct.pack("<II", self.cpus, self.cpus),
            CPUID: string("GenuineIntel,6,143,8" if intel else "0x00000000410fd080"),
            PMU_MAPPINGS: (struct.pack("<II", 2, 1) + string("software")
                           + struct.pack("<I", PMU_TYPE) + string(self.pmu)),
        }
        if self.directory:
            features[DIR_FORMAT] = bytes(8)
        if self.compressed:
            features[COMPRESSED] = struct.pack("<5I", 0, 1, 1, 4, 528384)
        return features | {bit: string(text) for bit, text in self.texts.items()}


class ZstdBuffer(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("used", ctypes.c_size_t)]


def compress(body: Iterable[bytes], piece_size: int = 1000) -> Iterator[bytes]:
    """As `perf record -z`: the kernel's records become one zstd stream that is flushed but never
    ended. Records straddle the pieces."""
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
    context, flush = ctypes.c_void_p(zstd.ZSTD_createCCtx()), 1
    space = ctypes.create_string_buffer(2 * piece_size)
    for from_kernel, group in itertools.groupby(
            body, lambda data: records.kind_of(data) < records.FIRST_USER_RECORD):
        if not from_kernel:
            yield from group
            continue
        plain = b"".join(group)
        for at in range(0, len(plain), piece_size):
            piece = plain[at:at + piece_size]
            out = ZstdBuffer(ctypes.cast(space, ctypes.c_char_p), len(space), 0)
            zstd.ZSTD_compressStream2(context, ctypes.byref(out),
                                      ctypes.byref(ZstdBuffer(piece, len(piece), 0)), flush)
            yield record(81, space.raw[:out.used])
    zstd.ZSTD_freeCCtx(context)


def finish(header: Header, body: Iterable[bytes]) -> Iterable[bytes]:
    body = body if header.timed else map(records.without_time, body)
    return compress(body) if header.compressed else body


def write_file(path: Path, header: Header, body: Iterable[bytes]) -> None:
    with open(path, "wb") as out:
        out.seek(104)
        table = b""
        for attr, ids in header.events():
            table += attr + struct.pack("<QQ", out.tell(), len(ids))
            out.write(ids)
        table_at = out.tell()
        out.write(table)

        data_at, index = out.tell(), []
        for data in finish(header, body):
            if records.kind_of(data) == records.AUXTRACE:
                index.append(struct.pack("<QQ", out.tell(), 48))
            out.write(data)
        data_size = out.tell() - data_at

        features = header.features() | {BUILD_ID: header.build_id_records(0),
                                        AUXTRACE: struct.pack("<Q", len(index)) + b"".join(index)}
        sections = [features[bit] for bit in sorted(features)]
        at = out.tell() + 16 * len(sections)
        for section in sections:
            out.write(struct.pack("<QQ", at, len(section)))
            at += len(section)
        out.writelines(sections)
        out.seek(0)
        out.write(b"PERFILE2" + struct.pack("<9Q24x", 104, ATTR_SIZE + 16, table_at, len(table),
                                            data_at, data_size, 0, 0,
                                            sum(1 << bit for bit in features)))


def write_pipe(path: Path, header: Header, body: Iterable[bytes]) -> None:
    with open(path, "wb") as out:
        out.write(b"PERFILE2" + struct.pack("<Q", 16))
        out.writelines(record(64, attr + ids) for attr, ids in header.events())
        for bit, section in (header.features() | {END_OF_FEATURES: b""}).items():
            out.write(record(80, struct.pack("<Q", bit) + section))
        out.write(header.build_id_records(67))
        out.writelines(finish(header, body))
