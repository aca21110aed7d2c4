"""Synthetic Intel PT recordings that are large in one way each. Every function writes a perf.data
and its binaries into a folder, and returns the file and its true number of instructions."""
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "ptrec"))
import perf_file  # noqa: E402
import perf_records as records  # noqa: E402
import pt_packets as packets  # noqa: E402
import pt_perf  # noqa: E402
from perf_records import Stamp  # noqa: E402
from scripted import PAGE, STEP_TICKS, Code, Machine  # noqa: E402

PID, BASE, PSB_PERIOD, FIRST_TSC = 1000, 0x7f0000001000, 1 << 14, 10**12
SERVER = """function serve
 call *%rax
at_handled:
 jnz serve
 syscall
at_woken:
 jmp serve
function handle
 call lookup
at_looked_up:
 ret
function lookup
 .rept 12; nop; .endr
 ret"""


class Work(NamedTuple):
    """The packets and instructions of a thread from one system call to the next."""
    trace: bytes
    instructions: int


class Turn(NamedTuple):
    """A thread's time on a CPU. It may map a file first."""
    cpu: int
    tid: int
    work: Work
    maps: tuple[int, Path] | None = None


def server(folder: Path) -> Code:
    return Code(folder / "server.so", BASE, SERVER, shared=True)


def requests(code: Code, count: int, address: int = BASE,
             way: Sequence[str] = ("handle", "at_looked_up")) -> Work:
    """`count` rounds of the server's loop, which calls the copy of its handler at `address`.
    `way` has the labels that the handler's call and returns lead to."""
    machine, shift = Machine(), address - BASE
    cpu = machine.cpus[0]
    cpu.memory = code.instructions | {
        at + shift: found._replace(target=found.target and found.target + shift)
        for at, found in code.instructions.items()}
    cpu.ip = code["at_woken"]
    cpu.trace = bytearray(packets.MODE_64_BIT + packets.ip(packets.TIP_PGE, cpu.ip))
    for left in reversed(range(count)):
        cpu.walk(*(code[label] + shift for label in way), code["at_handled"], left > 0)
    cpu.disable()
    return Work(bytes(cpu.trace), len(machine.addresses[0]))


class System:
    """Lays out the turns of one process's threads as `perf record -a` does."""

    def __init__(self, cpus: int) -> None:
        self.header = perf_file.Header("intel_pt", 1 | pt_perf.TSC | pt_perf.BRANCH, cpus)
        self.tsc, self.instructions = FIRST_TSC, 0
        self.threads = {PID}
        self.running = [0] * cpus
        self.pending = [bytearray() for _ in range(cpus)]
        self.copied, self.next_psb = [0] * cpus, [0] * cpus

    def copy(self, cpu: int) -> Iterator[bytes]:
        at, data = Stamp(PID, self.running[cpu], self.tsc, cpu), self.pending[cpu]
        if data:
            data += bytes(-len(data) % 8)
            yield records.aux(at, self.copied[cpu], len(data))
            yield records.auxtrace(at, cpu, self.copied[cpu], bytes(data))
            yield records.finished_round()
            self.copied[cpu] += len(data)
            data.clear()

    def take(self, turn: Turn) -> Iterator[bytes]:
        cpu, before = turn.cpu, self.running[turn.cpu]
        at = Stamp(PID, turn.tid, self.tsc, cpu)
        if turn.tid not in self.threads:
            self.threads.add(turn.tid)
            yield records.fork(at, PID)
        if before != turn.tid:
            pid = before and PID
            yield records.switch_cpu_wide(Stamp(pid, before, self.tsc, cpu), True, PID, turn.tid)
            yield records.switch_cpu_wide(at.later(5), False, pid, before)
            self.running[cpu] = turn.tid
        if turn.maps:
            address, path = turn.maps
            yield records.mmap(at.later(10), address, address + PAGE, PAGE, str(path))
        data, time = self.pending[cpu], packets.tsc(self.tsc + STEP_TICKS)
        if self.copied[cpu] + len(data) >= self.next_psb[cpu]:
            self.next_psb[cpu] = self.copied[cpu] + len(data) + PSB_PERIOD
            time = packets.PSB + time + packets.PSBEND
        data += time + turn.work.trace
        self.tsc += 2 * STEP_TICKS
        self.instructions += turn.work.instructions
        if len(data) > pt_perf.WAKEUP_BYTES:
            yield from self.copy(cpu)

    def body(self, code: Code, turns: Iterable[Turn]) -> Iterator[bytes]:
        start = Stamp(PID, PID, FIRST_TSC - STEP_TICKS, 0)
        yield from pt_perf.preamble(self.header, system_wide=True)
        yield records.comm(start, "server")
        yield records.mmap(start, code.address, code.address + PAGE, PAGE, str(code.path))
        for turn in turns:
            yield from self.take(turn)
        for cpu in range(self.header.cpus):
            yield from self.copy(cpu)


def write(code: Code, cpus: int, turns: Iterable[Turn]) -> tuple[Path, int]:
    system, path = System(cpus), code.path.parent / "perf.data"
    system.header.add_build_ids([str(code.path)])
    perf_file.write_file(path, system.header, system.body(code, turns))
    return path, system.instructions


def take_turns(folder: Path, cpus: int, threads: int, turns: int, rounds: int) -> tuple[Path, int]:
    """Threads take the CPUs in rotation."""
    code = server(folder)
    work = requests(code, rounds)
    return write(code, cpus, (Turn(n % cpus, PID + n % threads, work) for n in range(turns)))


def many_threads(folder: Path, count: int = 1000) -> tuple[Path, int]:
    return take_turns(folder, cpus=7, threads=count, turns=20 * count, rounds=100)


def many_cpus(folder: Path, count: int = 128) -> tuple[Path, int]:
    """Each buffer has a megabyte of trace, and all run at once."""
    return take_turns(folder, cpus=count, threads=2 * count + 1, turns=400 * count, rounds=100)


def many_switches(folder: Path, count: int = 1_000_000) -> tuple[Path, int]:
    return take_turns(folder, cpus=4, threads=17, turns=count, rounds=2)


def many_mappings(folder: Path, count: int = 10_000) -> tuple[Path, int]:
    """Each is another file. It runs as soon as it is mapped, and again at the end."""
    code = server(folder)
    mapping = []
    for number in range(1, count):
        address, path = BASE + 2 * PAGE * number, folder / f"plugin{number}.so"
        path.unlink(missing_ok=True)
        path.hardlink_to(code.path)
        mapping.append(Turn(0, PID, requests(code, 10, address), (address, path)))
    return write(code, 1, itertools.chain(mapping, (turn._replace(maps=None) for turn in mapping)))


SCALE_CASES: dict[str, Callable[[Path], tuple[Path, int]]] = {
    "1,000 threads": many_threads,
    "128 CPU buffers": many_cpus,
    "1,000,000 context switches": many_switches,
    "10,000 mappings": many_mappings,
}
