"""Right answers that do not come from tracedb: the recorder's truth, perf and OpenCSD's lister."""
import array
import collections
import re
import subprocess
from typing import NamedTuple

from support import truth

X86, ARM = "", "aarch64-linux-gnu-"  # prefixes of the compilers


class Symbol(NamedTuple):
    address: int
    size: int


def symbols(program):
    """The code symbols of an ELF file, by demangled name."""
    listing = subprocess.check_output(["nm", "-SC", program], text=True)
    return {name: Symbol(int(address, 16), int(size or "0", 16))
            for address, size, name in re.findall(r"^(\w+) (?:(\w+) )?[TtW] (.*)$", listing, re.M)}


def true_addresses(folder):
    """Each thread's instructions, of a recording made with --addresses."""
    return {thread["tid"]: array.array(
                "Q", (folder / f"thread{thread['tid']}.addresses").read_bytes()).tolist()
            for thread in truth(folder)["threads"]}


def positions(addresses, address):
    return [index for index, ip in enumerate(addresses) if ip == address]


def perf_script(recording, *options, env=None):
    """The lines that perf prints. It reads the pipe form only from a real pipe."""
    data = recording.read_bytes() if recording.is_file() else b""
    piped = data[8:9] == b"\x10"
    return subprocess.run(["perf", "script", "-f", "-i", "-" if piped else recording, *options],
                          input=data if piped else b"", check=True, env=env,
                          capture_output=True).stdout.decode().splitlines()


def perf_addresses(recording, env=None):
    """Each thread's instructions, as perf decodes them."""
    threads = collections.defaultdict(list)
    for line in perf_script(recording, "--itrace=i1i", "-F", "tid,ip", env=env):
        tid, ip = line.split()
        threads[int(tid)].append(int(ip, 16))
    return dict(threads)


def lister_addresses(snapshot, buffer="etr"):
    """Each context ID's instructions, as trc_pkt_lister decodes one buffer of A64 trace."""
    listing = subprocess.check_output(["trc_pkt_lister", "-ss_dir", snapshot, "-src_name", buffer,
                                       "-decode_only", "-logstdout"], text=True, cwd=snapshot)
    ranges, contexts, times = [], {}, collections.defaultdict(int)
    for source, context, time, start, end in re.findall(
            r"ID:(\w+); \w+(?:CONTEXT.*CTXTID=(\w+)|TIMESTAMP\( \[ TS=(\w+)"
            r"|RANGE\(exec range=(\w+):\[(\w+))", listing):
        if context:
            contexts[source] = int(context, 16)
        elif time:
            times[source] = int(time, 16)
        else:
            ranges.append((times[source], contexts.get(source), int(start, 16), int(end, 16)))
    threads = collections.defaultdict(list)
    for _, context, start, end in sorted(ranges, key=lambda found: found[0]):
        threads[context] += range(start, end, 4)
    return dict(threads)


def assert_same_addresses(actual, expected):
    """Compares threads' instructions, and names the first that differs."""
    if actual.keys() != expected.keys():
        raise AssertionError(f"threads {list(actual)} should be {list(expected)}")
    for thread, right in expected.items():
        found = actual[thread]
        if found != right:
            at = next((i for i, (a, b) in enumerate(zip(found, right)) if a != b),
                      min(len(found), len(right)))
            raise AssertionError(
                f"thread {thread} has {len(found)} instructions of {len(right)}; at index {at}, "
                f"{list(map(hex, found[at:at + 4]))} should be {list(map(hex, right[at:at + 4]))}")
