"""Small Arm programs from assembly text, the ETMv4 packets for their runs, and what came out."""
import re
import subprocess

from etm_support import E, SYNC, TRACE_ON
from support import index, instructions, rows, scratch


def unit(*options, **registers):
    """The options of `index` that describe a trace unit."""
    return [*options, *(word for name, value in registers.items()
                        for word in ("--etm-register", f"{name}={value:#x}"))]


def cortex_m(core, **registers):
    return unit("--etm-core", f"Cortex-{core}",
                **{"TRCCONFIGR": 1, "TRCIDR0": 0x280006e1, "TRCIDR2": 4, **registers})


def cortex_a(**registers):
    return unit(**{"TRCCONFIGR": 1, "TRCIDR0": 0x28000ea1, "TRCIDR2": 0x488, **registers})


def cortex_m4(**registers):
    return unit("--etm-protocol", "etm3", "--etm-core", "Cortex-M4", ETMCR=0x800,
                ETMIDR=0x4114f250, ETMCCER=0x18541800, **registers)


class Program:
    """Each keyword is a function. `program.main[2]` is the address of main's third instruction."""

    def __init__(self, **functions):
        self.folder, self.places = scratch(), {}
        self.file = self.folder / "program"
        (self.folder / "program.s").write_text(self.preamble + "".join(
            f".global {name}\n.type {name}, %function\n{name}: {body}\n.size {name}, . - {name}\n"
            for name, body in functions.items()))
        self.tool("as", "program.s", "-o", "program.o")
        self.tool("ld", "program.o", "-Ttext=0x10000", "-e", "main", "-o", "program")
        for name in functions:
            listing = self.tool("objdump", f"--disassemble={name}", "program")
            addresses = [int(found, 16) for found in re.findall(r"^ +(\w+):\t", listing, re.M)]
            setattr(self, name, addresses)
            self.places |= {address: (name, number) for number, address in enumerate(addresses)}

    def tool(self, name, *arguments):
        return subprocess.check_output([self.prefix + name, *arguments], cwd=self.folder, text=True)

    def start(self, address):
        return SYNC + TRACE_ON + self.context + self.address(address)

    def exception(self, number, return_address):
        low = (number & 0x1f) << 1 | 1
        kind = [low] if number < 0x20 else [low | 0x80, number >> 5]
        return bytes([0x06, *kind]) + self.address(return_address)

    def arguments(self, trace):
        (self.folder / "trace.bin").write_bytes(trace)
        return "--raw-etm", self.folder / "trace.bin", "--elf", self.file

    def index(self, trace, *options):
        return index(*self.arguments(trace), *options)

    def path(self, store):
        """What ran, as slices of the functions: "main[0:2] leaf[0:3] main[2:3]"."""
        runs = []
        for row in instructions(store):
            name, number = self.places[int(row["ip"], 16)]
            if runs and runs[-1][0] == name and runs[-1][2] == number:
                runs[-1][2] += 1
            else:
                runs.append([name, number, number + 1])
        return " ".join(f"{name}[{first}:{end}]" for name, first, end in runs)

    def stacks(self, store, address):
        """The stack, innermost first, each time that the address ran. A handler has its exception's
        name after a !."""
        return [" ".join(frame["function"]
                         + f"!{frame['exception']}" * (frame["kind"] == "interrupt")
                         for frame in rows("stack", store, row["index"]))
                for row in instructions(store) if int(row["ip"], 16) == address]


class Thumb(Program):
    prefix, preamble = "arm-linux-gnueabihf-", ".syntax unified\n.arch armv8.1-m.main\n.thumb\n"
    context = b"\x81\x00"

    @staticmethod
    def address(value):
        return bytes([0x9b, value >> 1 & 0x7f]) + (value >> 8).to_bytes(3, "little")


class A64(Program):
    prefix, preamble = "aarch64-linux-gnu-", ""
    context = b"\x81\x30"

    @staticmethod
    def address(value):
        low = bytes([0x9d, value >> 2 & 0x7f, value >> 9 & 0x7f])
        return low + (value >> 16).to_bytes(6, "little")


def looping(kind):
    """A program that calls leaf for ever, and the trace of one lap."""
    step, back = ("adds r0, #1", "bx lr") if kind is Thumb else ("add x0, x0, #1", "ret")
    code = kind(main=f"{step}; bl leaf; b main", leaf=f"{step}; {back}")
    return code, E + E + code.address(code.main[2]) + E


def laps(count):
    return " ".join(["main[0:2] leaf[0:2] main[2:3]"] * count)
