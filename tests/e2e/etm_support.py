"""Hand-built CoreSight trace: packets, a program for them to describe, and snapshots."""
import functools
import re
import struct
import subprocess
import sys

from oracles import ARM, symbols
from stores import contents
from support import TESTS, compile_program, index, rows, scratch, tracedb

sys.path.append(str(TESTS / "ptrec"))
from arm_snapshot import write_ini  # noqa: E402
from coresight import BARRIER, frames  # noqa: E402,F401

BASE = 0x10000
ETM4 = {"TRCCONFIGR": 1, "TRCTRACEIDR": 0x10, "TRCIDR0": 0x28000ea1, "TRCIDR2": 0x488}
ETE = {"TRCCONFIGR": 0x6001, "TRCTRACEIDR": 0x10, "TRCIDR0": 0x2801cea1, "TRCIDR2": 0xd0001088}
ETM3 = {"ETMCR": 0, "ETMTRACEIDR": 0x10, "ETMIDR": 0x410cf250, "ETMCCER": 0x344008f2}
PTM = {"ETMCR": 0, "ETMTRACEIDR": 0x10, "ETMIDR": 0x411cf312, "ETMCCER": 0x34c01ac2}

# ETMv4 and ETE.
SYNC = bytes(11) + b"\x80\x01\x01\x00"
TRACE_ON, EXCEPTION_RETURN, OVERFLOW = b"\x04", b"\x07", b"\x00\x05"
E, N = b"\xf7", b"\xf6"
CALL, IRQ = 2, 14


@functools.cache
def program():
    return compile_program("etm_flow.S", "-nostdlib", "-static", f"-Wl,-Ttext={BASE:#x}", cross=ARM)


@functools.cache
def code():
    dump = scratch() / "code.bin"
    subprocess.run([ARM + "objcopy", "-Obinary", "-j.text", program(), dump], check=True)
    return dump.read_bytes()


@functools.cache
def at(label):
    return label if isinstance(label, int) else symbols(program())[label].address


def run(label, count):
    """The addresses of consecutive A64 instructions."""
    return list(range(at(label), at(label) + 4 * count, 4))


def address(label):
    value = at(label)
    return bytes([0x9d, value >> 2 & 0x7f, value >> 9 & 0x7f]) + (value >> 16).to_bytes(6, "little")


def context(level=0, context_id=None, vmid=None):
    """Non-secure AArch64. The VMID is as wide as on ETE."""
    fields = [struct.pack("<I", value) for value in (vmid, context_id) if value is not None]
    flags = 0x30 | level | (vmid is not None) << 6 | (context_id is not None) << 7
    return bytes([0x81, flags]) + b"".join(fields)


def exception(number, return_label):
    return bytes([0x06, number << 1 | 1]) + address(return_label)


def timestamp(value):
    return b"\x02" + bytes(value >> shift & 0x7f | 0x80 for shift in range(0, 56, 7)) + b"\0"


def start(label="_start", **state):
    return SYNC + TRACE_ON + context(**state) + address(label)


def lap():
    """Once round the loop at _start, through leaf."""
    return E + E + address("after_leaf") + E


def lap_addresses():
    return run("_start", 2) + run("leaf", 3) + run("after_leaf", 1)


def dstream(formatted):
    """Frames as a probe captures them from a trace port: after noise, with a sync word now and
    then, in blocks that end in 8 bytes of the probe's own."""
    port = bytes(4) + b"".join(b"\xff\xff\xff\x7f" + formatted[offset:offset + 160]
                               for offset in range(0, len(formatted), 160))
    port += b"\xff\xff\xff\x7f" * (-len(port) % 504 // 4)
    return b"".join(port[offset:offset + 504] + b"\xab" * 8 for offset in range(0, len(port), 504))


def snapshot(trace, registers=ETM4, kind="ETM4", form="source_data", dumps=None, base=BASE):
    """A snapshot with a core for each of the dumps. Their trace IDs count up from 0x10."""
    folder, devices = scratch(), {}
    for cpu, dump in enumerate(dumps or [code()]):
        (folder / f"code{cpu}.bin").write_bytes(dump)
        core = "Cortex-A15" if "ETMCR" in registers else "ARM-AA64"
        devices[f"cpu{cpu}"] = {"device": {"name": f"cpu{cpu}", "class": "core", "type": core},
                                "dump": {"file": f"code{cpu}.bin", "address": hex(base)}}
        devices[f"etm{cpu}"] = {
            "device": {"name": f"etm{cpu}", "class": "trace_source", "type": kind},
            "regs": {name: hex(value + cpu * name.endswith("TRACEIDR"))
                     for name, value in registers.items()}}
    cpus = range(len(devices) // 2)
    (folder / "trace.bin").write_bytes(trace)
    files = {**devices, "trace": {
        "trace_buffers": {"buffers": "buffer0"},
        "buffer0": {"name": "etr", "file": "trace.bin", "format": form},
        "source_buffers": {f"etm{cpu}": "etr" for cpu in cpus},
        "core_trace_sources": {f"cpu{cpu}": f"etm{cpu}" for cpu in cpus},
    }, "snapshot": {
        "snapshot": {"version": "1.0"},
        "device_list": {f"device{number}": f"{name}.ini" for number, name in enumerate(devices)},
        "trace": {"metadata": "trace.ini"},
    }}
    for name, sections in files.items():
        write_ini(folder / f"{name}.ini", sections)
    return folder


def index_both_ways(*arguments):
    """The fast path's store, which must be OpenCSD's, table by table."""
    ours, reference = index(*arguments), index(*arguments, "--decoder", "opencsd")
    tables, expected = contents(ours), contents(reference)
    differing = [name for name in tables if tables[name] != expected[name]]
    # The pages also hold blocks that a decoder only looked at.
    assert set(differing) <= {"meta", "digests", "block_pages", "detail_pages"}, differing
    assert not rows("info", reference)[0]["fast_path_share"]
    return ours


def lister_ranges(folder, buffer="etr"):
    """By trace ID, each range's start, end and instruction count, as trc_pkt_lister gives them."""
    listing = subprocess.check_output(
        ["trc_pkt_lister", "-ss_dir", folder, "-src_name", buffer, "-decode_only", "-src_addr_n",
         "-logstdout"], text=True, cwd=scratch())
    ranges = {}
    for source, first, end, count in re.findall(
            r"ID:(\w+); \w+\(exec range=(\w+):\[(\w+)\] num_i\((\d+)", listing):
        ranges.setdefault(int(source, 16), []).append((int(first, 16), int(end, 16), int(count)))
    return ranges


def straight_runs(ranges):
    """Joins ranges that touch, as they may be cut anywhere."""
    runs = []
    for first, end, count in ranges:
        if runs and runs[-1][1] == first:
            runs[-1] = (runs[-1][0], end, runs[-1][2] + count)
        else:
            runs.append((first, end, count))
    return runs


def stored(store, thread):
    """A thread's instructions, each as a range."""
    query = ("select ip, size from instructions where thread_id = "
             f"(select id from threads where thread = '{thread}')")
    for found in re.finditer(r"(0x\w+),(\d+)", tracedb("sql", store, query, "--csv").stdout):
        yield int(found[1], 16), int(found[1], 16) + int(found[2]), 1


def paths(store):
    """The addresses that each thread executed."""
    return {row["thread"]: [first for first, _, _ in stored(store, row["thread"])]
            for row in rows("threads", store)}


def gaps(store, *options):
    return [(row["index"], row["kind"]) for row in rows("errors", store, *options)]


def events(store, kind):
    """The index and value of each event of one kind."""
    return [(row["index"], number(row["value"]))
            for row in rows("events", store) if row["event"] == kind]


def number(value):
    return int(value, 0) if isinstance(value, str) else value


def stack(store, position):
    return [(frame["function"], frame["kind"]) for frame in rows("stack", store, position)]
