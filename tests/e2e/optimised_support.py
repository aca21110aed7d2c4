"""Builds and runs of optimised.c, for the tests of profiles and coverage."""
import collections
import functools
import re
import subprocess

from oracles import perf_script, symbols, true_addresses
from support import TESTS, index, record, scratch, tracedb

SOURCE = TESTS / "programs/optimised.c"
PIE = "gcc -O2 -g -pie -Wl,--emit-relocs"
FIXED = "clang -O2 -gdwarf-4 -no-pie -fuse-ld=lld -Wl,--emit-relocs,--build-id"


def tool(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done


def line_with(mark):
    (number,) = (number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                 if f"/* {mark} */" in line)
    return number


@functools.cache
def build(command):
    program = scratch() / "optimised"
    tool(*command.split(), SOURCE, "-o", program)
    return program


def export(store, form, *options):
    path = scratch() / form
    tracedb("export", store, "--format", form, "-o", path, *options)
    return path


class Run:
    def __init__(self, command, *arguments, gap=()):
        self.program = build(command)
        self.symbols = symbols(self.program)
        options = ["--gap", *(self.symbols[name].address for name in gap)] if gap else []
        self.folder = record(self.program, *arguments, options=["--addresses", *options])
        self.store = index(self.folder / "perf.data")
        self.moves = "-pie" in command.split()

    @functools.cached_property
    def code(self):
        """The program's instructions, by link-time address."""
        listing = tool("objdump", "-d", "--no-show-raw-insn", self.program).stdout
        return {int(address, 16): text
                for address, text in re.findall(r"(?m)^ +(\w+):\t(.*)$", listing)}

    @functools.cached_property
    def path(self):
        """What truly ran, at link-time addresses; 0 in other binaries."""
        (addresses,), bias = true_addresses(self.folder).values(), 0
        if self.moves:  # GNU ld links code at its offset
            events = "\n".join(perf_script(self.folder / "perf.data", "--show-mmap-events",
                                           "--no-itrace"))
            start, offset = re.search(r"\[(\w+)\(\w+\) @ (\w+) .*r-xp .*/optimised",
                                      events).groups()
            bias = int(start, 16) - int(offset, 16)
        return [ip - bias if ip - bias in self.code else 0 for ip in addresses]

    @functools.cached_property
    def runs(self):
        return collections.Counter(filter(None, self.path))

    def instructions_in(self, function):
        start, size = self.symbols[function]
        return sum(self.runs[address] for address in range(start, start + size))


run = functools.cache(Run)
