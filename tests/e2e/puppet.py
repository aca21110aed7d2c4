"""Scripted Intel PT in terms of functions, each of which can call, jump, return or trap at will."""
import functools
import sys

from support import TESTS, index, rows, scratch, tracedb

sys.path.insert(0, str(TESTS / "ptrec"))
import pt_packets as packets  # noqa: E402
from scripted import Code, Machine  # noqa: E402

USER, KERNEL, NOWHERE, FUNCTION_BYTES = 0x401000, 0xffffffff81000000, 0x9000, 32
PLAIN = ("main", "f", "g", "h", "i", "j", "entry", "handler", "restorer", "schedule", "write_msr")
NAMES = (*PLAIN, "__x86_return_thunk", "swapcontext", "setjmp", "__switch_to",
         "__x86_indirect_thunk", "runtime.mcall", "runtime.park_m", "gogo")
# Places in every function. Between two moves, the CPU is at one of the indirect jumps.
BODY = """
    jmp *%rax
    call *%rax; jmp *%rax
    call *%rax; jmp *%rax
    syscall; jmp *%rax
    sysretq
    ret
    vmresume
    .balign 32, 0xcc"""
CALLS, SYSCALL, MIDDLE, TRAP_RETURN, RETURN, VMRESUME = (2, 6), 10, 12, 14, 17, 18
SPIN = """
    function spin
        .fill 2000, 1, 0x90
        jnz spin
        jmp *%rax"""
TX_BEGIN, TX_COMMIT, TX_ABORT = b"\x99\x21", b"\x99\x20", b"\x99\x22"


@functools.cache
def code(start):
    return Code(scratch() / "puppet", start,
                "".join(f"\nfunction {name}{BODY}" for name in NAMES) + SPIN)


class Puppet:
    """A place is a function's name or an address. Moves that can be returned from give the address
    to return to."""

    def __init__(self, threads, start):
        self.code, self.machine = code(start), Machine(kernel=start == KERNEL)
        self.cpu = self.machine.cpus[0]
        for thread in reversed(threads):
            self.cpu.switch_to(thread)
            self.cpu.map(self.code)
        self.enable("main")

    def address(self, place):
        return self.code[place] if isinstance(place, str) else place

    def inside(self, function):
        return self.code[function] + MIDDLE

    def here(self, offset):
        return self.cpu.ip - self.cpu.ip % FUNCTION_BYTES + offset

    def position(self):
        """Of the next instruction."""
        return f"{self.cpu.tid}:{len(self.machine.addresses[self.cpu.tid])}"

    def enable(self, place):
        self.cpu.enable(self.address(place), self.code)

    def jump(self, place):
        """To None, tracing is disabled instead; so for the other moves."""
        if place is None:
            self.cpu.disable()
        else:
            self.cpu.walk(self.address(place))

    def run(self, offset, place):
        start = self.here(offset)
        self.jump(start)
        self.jump(place)
        return start + 2

    def call(self, place, site=0):
        return self.run(CALLS[site], place)

    def syscall(self, place):
        return self.run(SYSCALL, place)

    def ret(self, place):
        self.run(RETURN, place)

    def iret(self, place):
        self.run(TRAP_RETURN, place)

    def land(self, opcode, place):
        if place is None:
            self.cpu.trace += packets.DISABLED
        else:
            self.cpu.ip = self.address(place)
            self.cpu.trace += packets.ip(opcode, self.cpu.ip)

    def interrupt(self, place):
        struck = self.cpu.ip
        self.cpu.trace += packets.ip(packets.FUP, struck)
        self.land(packets.TIP, place)
        return struck

    def overflow(self, place, timed=False):
        self.cpu.trace += packets.OVF + (packets.tsc(self.machine.step()) if timed else b"")
        self.land(packets.FUP, place)

    def transaction(self, mode):
        self.cpu.trace += mode + packets.ip(packets.FUP, self.cpu.ip)

    def abort(self, place):
        self.transaction(TX_ABORT)
        self.land(packets.TIP, place)

    def spin(self):
        """Runs enough for the section to be a chunk by itself."""
        back = self.call("spin")
        self.cpu.walk(*140 * [True], False, back)

    def sync(self):
        self.cpu.trace += (packets.PSB + packets.tsc(self.machine.step()) + packets.MODE_64_BIT
                           + packets.ip(packets.FUP, self.cpu.ip) + packets.PSBEND)

    def index(self):
        self.jump(None)
        self.recording = self.machine.write(scratch() / "perf.data")
        self.store = index(self.recording, "--no-lines")
        tracedb("verify", self.store, "--deep")
        return self.store

    def stack(self, position):
        """Innermost first, with the kinds that are no call or root."""
        return " ".join(
            frame["function"] + ("" if frame["kind"] in ("call", "root") else ":" + frame["kind"])
            for frame in rows("stack", self.store, position))

    def completeness(self, function):
        return [call["complete"] for call in rows("calls", self.store, function)]
