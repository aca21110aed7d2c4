"""Recordings for the tests of latency, tree and explain, with calls taken from ground truth."""
import array
import dataclasses
import functools
import re
import subprocess

from oracles import X86, symbols
from support import TESTS, compile_program, index, record, truth

TICKS_PER_NS = 2.4
ROUNDS, ODD_ROUND = 40, 29  # of planted.c


@dataclasses.dataclass
class Call:
    function: str
    path: tuple  # of the callers that the program's source defines, outermost first
    index: int
    end_index: int = None

    @property
    def instructions(self):
        return self.end_index + 1 - self.index


@functools.cache
def program(source, cross=X86):
    return compile_program(source, "-O0", "-g", "-static", cross=cross)


class Recording:
    """Options may name symbols. An x86 program's own calls are known without tracedb."""

    def __init__(self, source, *options, cross=X86):
        self.source, self.program = source, program(source, cross)
        self.symbols = symbols(self.program)
        options = [self.symbols[word].address if word in self.symbols else word for word in options]
        self.folder = record(self.program, options=["--addresses", *options])
        self.store = index(self.folder / "perf.data")
        self.tids = sorted(thread["tid"] for thread in truth(self.folder)["threads"])

    def addresses(self, tid=None):
        return (self.folder / f"thread{tid or self.tids[0]}.addresses").read_bytes()

    @functools.cached_property
    def own_functions(self):
        listing = subprocess.check_output(["nm", "-l", self.program], text=True)
        return re.findall(rf"^\w+ [Tt] (\w+)\t.*/{self.source}:", listing, re.M)

    @functools.cache
    def calls(self, tid=None):
        """At -O0, a function ends with its only return instruction."""
        sized = {name: self.symbols[name] for name in self.own_functions if self.symbols[name].size}
        entries = {address: name for name, (address, _) in sized.items()}
        returns = {address + size - 1 for address, size in sized.values()}
        calls, stack = [], []
        for at, ip in enumerate(array.array("Q", self.addresses(tid))):
            if ip in entries:
                path = stack[-1].path + (stack[-1].function,) if stack else ()
                stack.append(Call(entries[ip], path, at))
                calls.append(stack[-1])
            elif ip in returns:
                stack.pop().end_index = at
        return calls

    def calls_of(self, function, tid=None):
        return [call for call in self.calls(tid) if call.function == function]

    def entries(self, function):
        address = re.escape(self.symbols[function].address.to_bytes(8, "little"))
        return [found.start() // 8 for found in re.finditer(address, self.addresses())
                if found.start() % 8 == 0]

    def line_with(self, text):
        lines = (TESTS / "programs" / self.source).read_text().splitlines()
        (number,) = (number for number, line in enumerate(lines, 1) if text in line)
        return number


recording = functools.cache(Recording)


@functools.cache
def store_of_many_chunks():
    """Of many_paths.c, with a gap between its halves."""
    built = program("many_paths.c")
    names = symbols(built)
    gap = ["--gap", names["between"].address, names["right"].address, "--overflow"]
    return index(record(built, options=gap) / "perf.data")
