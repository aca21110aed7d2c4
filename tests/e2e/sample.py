"""Stores for the tests of queries. Each one's recording and program are deleted after indexing."""
import functools
import re
import shutil
import subprocess

from oracles import X86, positions, symbols, true_addresses
from support import TESTS, compile_program, index, record, scratch, truth

SOURCE = TESTS / "programs/queries.c"
# Each source call is one call instruction.
FLAGS = ["-O1", "-g", "-no-pie", "-fno-optimize-sibling-calls", "-pthread"]


class Sample:
    def __init__(self, program, *record_options, index_options=()):
        self.names = symbols(program)
        options = [self.names[word].address if word in self.names else word
                   for word in record_options]
        folder = record(program, options=["--addresses", *options])
        self.truth = truth(folder)
        self.addresses = true_addresses(folder)
        self.main = self.truth["pid"]
        self.store = index(folder / "perf.data", *index_options)
        self.module = str(program)
        self.program = shutil.move(program, scratch() / "elsewhere")  # for objdump and addr2line
        shutil.rmtree(folder)

    def holds(self, function, ip):
        return 0 <= ip - self.names[function].address < self.names[function].size

    def common_work(self):
        """The first and last nanosecond at which all threads are known to be in their loops."""
        times = [[probe["ns"] for probe in thread["probes"]
                  if any(self.holds(name, int(probe["ip"], 16)) for name in ("work", "leaf"))]
                 for thread in self.truth["threads"]]
        return max(map(min, times)), min(map(max, times))

    def entries(self, function, tid):
        return positions(self.addresses[tid], self.names[function].address)

    @functools.cache
    def calls(self, function, tid):
        """The first and last index of each call, in order of entry. x86 calls take 5 bytes."""
        entry, addresses = self.names[function].address, self.addresses[tid]
        found, open_calls = [], []
        for at, ip in enumerate(addresses):
            if open_calls and ip == open_calls[-1][1]:
                found.append((open_calls.pop()[0], at - 1))
            if ip == entry:
                open_calls.append((at, addresses[at - 1] + 5))
        return sorted(found)

    def lines(self, ips):
        """For each address, (function, line) from the innermost inlined function outward."""
        listing = subprocess.check_output(["addr2line", "-afi", "-e", self.program, *map(hex, ips)],
                                          text=True)
        return {int(address, 16): [(name, int(line)) for name, line
                                   in re.findall(r"(\w+)\n.*:(\d+)", frames)]
                for address, frames in re.findall(r"(?m)^(0x\w+)\n((?:(?!0x).*\n)+)", listing)}

    def disassembly(self, cross=X86):
        """For each address, objdump's size and mnemonic."""
        syntax = ["-Mintel", "--insn-width=15"] if cross == X86 else []
        listing = subprocess.check_output([f"{cross}objdump", "-d", *syntax, self.program],
                                          text=True)
        return {int(address, 16): (len(code.replace(" ", "")) // 2, mnemonic) for
                address, code, mnemonic in re.findall(r"(?m)^ +(\w+):\t(.*?)\t(\S+)", listing)}


@functools.cache
def sample(cross=X86):
    """The two threads work side by side, which takes another try if the host ran them in turn."""
    for _ in range(100):
        found = Sample(compile_program(SOURCE.name, *FLAGS, cross=cross))
        first, last = found.common_work()
        if last - first > 10_000:
            return found
    raise AssertionError("the threads never overlapped")


@functools.cache
def gap_sample():
    """One overflow, from gap_starts to gap_ends."""
    return Sample(compile_program("gap.c", "-no-pie"), "--gap", "gap_starts", "gap_ends",
                  "--overflow")


def source_line(comment):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"/* {comment} */" in text)
