"""Intel PT for what QEMU cannot run: a script steers CPUs through assembled code."""
import collections
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import perf_file
import perf_records as records
import pt_packets as packets
import pt_perf
from perf_records import Stamp

PAGE = 4096
STEP_TICKS = 10000


class Instruction(NamedTuple):
    size: int
    mnemonic: str
    target: int | None  # of a direct branch


class Code:
    """An ELF file with one page of code, which runs at `address`. In the source, `function NAME`
    starts a function. Indexing gives a label's address; those named `at_...` leave no symbol."""

    def __init__(self, path: Path, address: int, source: str, shared: bool = False) -> None:
        self.path, self.address = path, address
        bias = address - PAGE if shared else 0
        prologue = (".macro function name\n.globl \\name\n.protected \\name\n"
                    ".type \\name, @function\n\\name:\n.endm\n")
        subprocess.run(["cc", "-nostdlib", "-shared" if shared else "-static", "-Wl,--build-id",
                        f"-Wl,-Ttext={address - bias:#x},-e,0", "-o", path, "-x", "assembler", "-"],
                       input=prologue + source + "\n", text=True, check=True)
        listing = subprocess.check_output(["objdump", "-dw", path], text=True)
        subprocess.run(["strip", "--wildcard", "--strip-symbol=at_*", path], check=True)
        self.labels = {name: int(at, 16) + bias
                       for at, name in re.findall(r"^(\w+) <([\w.]+)>:", listing, re.M)}
        self.bytes, self.instructions = b"", {}
        for at, digits, mnemonic, target in re.findall(
                r"^ *(\w+):\t([\w ]+)\t(\w+)(?: +(\w+) <)?", listing, re.M):
            code = bytes.fromhex(digits)
            self.bytes += code
            self.instructions[int(at, 16) + bias] = Instruction(
                len(code), mnemonic, int(target, 16) + bias if target else None)

    def __getitem__(self, label: str) -> int:
        return self.labels[label]


class Machine:
    """The clock, the side-band records and the true addresses of each thread."""

    def __init__(self, cpus: int = 1, kernel: bool = False,
                 config: int = 1 | pt_perf.TSC | pt_perf.BRANCH) -> None:
        self.header = perf_file.Header("intel_pt", config, cpus, kernel=kernel)
        self.tsc = 10**12
        self.system_wide = True
        self.records: list[bytes] = []
        self.addresses: dict[int, list[int]] = collections.defaultdict(list)
        self.cpus = [Cpu(self, number) for number in range(cpus)]

    def step(self) -> int:
        self.tsc += STEP_TICKS
        return self.tsc

    def body(self) -> Iterator[bytes]:
        yield from pt_perf.preamble(self.header, self.system_wide)
        yield from self.records
        for cpu in self.cpus:
            yield records.aux(cpu.now(), 0, len(cpu.trace))
            yield records.auxtrace(cpu.now(), max(cpu.number, 0), 0, bytes(cpu.trace))
        yield records.finished_round()

    def write(self, path: Path) -> Path:
        perf_file.write_file(path, self.header, self.body())
        return path


class Cpu:
    """Its trace has one PSB, at the start, and no compressed returns."""

    def __init__(self, machine: Machine, number: int) -> None:
        self.machine, self.number = machine, number
        self.pid = self.tid = self.ip = 0
        self.memory: dict[int, Instruction] = {}
        self.trace = bytearray(packets.PSB + packets.tsc(machine.step()) + packets.PSBEND)

    def now(self) -> Stamp:
        return Stamp(self.pid, self.tid, self.machine.step(), self.number)

    def note(self, record: bytes) -> None:
        self.machine.records.append(record)

    def tick(self) -> None:
        """What follows in the trace is later than every record so far."""
        self.trace += packets.tsc(self.machine.step())

    def sync(self) -> None:
        """A sync point while tracing is disabled, as after each switch-in."""
        self.trace += packets.PSB + packets.tsc(self.machine.step()) + packets.PSBEND

    def switch_to(self, pid: int, in_between: Callable[[], None] = lambda: None) -> None:
        """`in_between` runs the kernel's code from the switch-out record to __switch_to."""
        self.note(records.switch_cpu_wide(self.now(), True, pid, pid))
        in_between()
        previous = self.pid
        self.pid = self.tid = pid
        self.note(records.switch_cpu_wide(self.now(), False, previous, previous))

    def map(self, code: Code, name: str | None = None) -> None:
        name = name or str(code.path)
        self.machine.header.build_ids[name] = perf_file.build_id(code.path)
        self.note(records.mmap(self.now(), code.address, code.address + PAGE, PAGE, name))

    def enable(self, address: int, *codes: Code) -> None:
        """Starts tracing; `codes` are what is in memory now."""
        self.memory = {at: found for code in codes for at, found in code.instructions.items()}
        self.tick()
        self.trace += packets.MODE_64_BIT + packets.ip(packets.TIP_PGE, address)
        self.ip = address

    def advance(self, until: int | None = None) -> Instruction | None:
        """Executes through the next instruction that needs a packet, or up to an address."""
        while self.ip != until:
            found = self.memory[self.ip]
            self.machine.addresses[self.tid].append(self.ip)
            self.ip += found.size
            if found.mnemonic in ("jmp", "call") and found.target:
                self.ip = found.target
            elif found.mnemonic.startswith(("j", "call", "ret", "sys", "vm", "ptwrite")):
                return found
        return None

    def walk(self, *choices: int) -> None:
        """Each choice is a branch's outcome or target, or the payload of a PTWRITE."""
        for choice in choices:
            found = self.advance()
            if found.mnemonic == "ptwrite":
                self.trace += packets.ptwrite(choice, self.ip - found.size)
            elif found.target:
                self.trace += packets.tnt(bool(choice))
                self.ip = found.target if choice else self.ip
            else:
                self.trace += packets.ip(packets.TIP, choice)
                self.ip = choice

    def disable(self) -> None:
        """Executes through the next system call, which is not traced."""
        self.advance()
        self.trace += packets.DISABLED

    def run(self, address: int, codes: list[Code], *choices: int) -> None:
        self.enable(address, *codes)
        self.walk(*choices)
        self.disable()
