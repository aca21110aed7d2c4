"""Cortex-M's exceptions and loops. Each trace is spelled out from its program."""
import functools
import struct
import unittest

from arm_program import Thumb, cortex_m, cortex_m4
from etm_support import E, EXCEPTION_RETURN, N, gaps
from support import index, rows, tracedb

SVCALL, PENDSV, SYSTICK, IRQ0, IRQ37 = 11, 14, 15, 16, 0x225
TAIL_CHAINED = 0xfffffffe


@functools.cache
def firmware():
    return Thumb(main="movs r0, #0; bl work; b main",
                 work="adds r0, #1; ldm.w r0, {r1-r8}; adds r0, #2; bx lr",
                 tick="adds r1, #1; bx lr", uart="push {lr}; bl work; pop {pc}")


class Case(unittest.TestCase):
    def check(self, code, store, path, stacks):
        self.assertEqual((gaps(store), code.path(store)), ([], path))
        self.assertEqual(rows("info", store)[0]["unmatched_returns"], 0)
        for copy in store, index(store, "--switch-function", "main"):  # which rebuilds the calls
            self.assertEqual({address: code.stacks(copy, address) for address in stacks}, stacks)


class Etm4(Case):
    def setUp(self):
        code = self.code = firmware()
        self.to_work = code.start(code.main[0]) + E
        self.tick = code.address(code.tick[0]) + E + EXCEPTION_RETURN
        self.uart = (code.address(code.uart[0]) + E + E + code.address(code.uart[2]) + E
                     + EXCEPTION_RETURN)
        self.to_end = code.address(code.work[1]) + E + code.address(code.main[2]) + E

    def test_tail_chaining(self):
        code = self.code
        store = code.index(self.to_work + code.exception(SYSTICK, code.work[1]) + self.tick
                           + code.exception(IRQ37, TAIL_CHAINED) + self.uart + self.to_end,
                           *cortex_m("M7"))
        self.check(code, store,
                   "main[0:2] work[0:1] tick[0:2] uart[0:2] work[0:4] uart[2:3] work[1:4] "
                   "main[2:3]",
                   {code.tick[0]: ["tick!SysTick work main"], code.main[2]: ["main"],
                    code.work[2]: ["work uart!IRQ37 work main", "work main"]})
        self.assertEqual([(row["value"], row["message"], row["ip"]) for row in rows("events", store)
                          if row["event"] == "interrupt"],
                         [(SYSTICK, "SysTick", hex(code.work[1])), (IRQ37, "IRQ37", None)])
        self.assertEqual([(call["instructions"], call["complete"]) for name in ("tick", "uart")
                          for call in rows("calls", store, name)], [(2, True), (7, True)])
        self.assertIn("SysTick", tracedb("stack", store, 3).stdout)

    def test_late_arrival(self):
        """The later exception's handler runs first, and the other's is chained to it."""
        code = self.code
        for second_return in code.work[1], TAIL_CHAINED:
            store = code.index(
                self.to_work + code.exception(SYSTICK, code.work[1])
                + code.exception(IRQ0, second_return) + self.uart
                + code.exception(SYSTICK, TAIL_CHAINED) + self.tick + self.to_end, *cortex_m("M7"))
            self.check(code, store, "main[0:2] work[0:1] uart[0:2] work[0:4] uart[2:3] tick[0:2] "
                       "work[1:4] main[2:3]", {code.uart[0]: ["uart!IRQ0 work main"],
                                               code.tick[0]: ["tick!SysTick work main"]})

    def test_preempted_at_a_handlers_first_instruction(self):
        code = self.code
        store = code.index(self.to_work + code.exception(SYSTICK, code.work[1])
                           + code.exception(IRQ0, code.tick[0]) + self.uart + self.tick
                           + self.to_end, *cortex_m("M7"))
        self.check(code, store,
                   "main[0:2] work[0:1] uart[0:2] work[0:4] uart[2:3] tick[0:2] work[1:4] "
                   "main[2:3]",
                   {code.uart[0]: ["uart!IRQ0 tick!SysTick work main"],
                    code.tick[0]: ["tick!SysTick work main"]})

    def test_exception_during_unstacking(self):
        code = self.code
        store = code.index(self.to_work + code.exception(SYSTICK, code.work[1]) + self.tick
                           + code.exception(IRQ0, code.work[1]) + self.tick + self.to_end,
                           *cortex_m("M7", TRCCONFIGR=0x1001))
        self.check(code, store, "main[0:2] work[0:1] tick[0:2] tick[0:2] work[1:4] main[2:3]",
                   {code.tick[0]: ["tick!SysTick work main", "tick!IRQ0 work main"]})

    def test_interrupted_load_multiple(self):
        code = self.code
        store = code.index(self.to_work + code.exception(SYSTICK, code.work[1] + 2) + self.tick
                           + self.to_end, *cortex_m("M33"))
        self.check(code, store, "main[0:2] work[0:1] tick[0:2] work[1:4] main[2:3]",
                   {code.tick[0]: ["tick!SysTick work main"], code.work[2]: ["work main"]})

    def test_armv8m_commits_its_exception_returns(self):
        code, commit, function_return = self.code, b"\x2d\x01", b"\x05"
        trace = (self.to_work + commit + code.exception(SYSTICK, code.work[1]) + commit
                 + code.address(code.tick[0]) + E + commit + EXCEPTION_RETURN + commit
                 + code.address(code.work[1]) + E + commit + function_return + commit
                 + code.address(code.main[2]) + E + commit + E)  # the last may not have run
        self.check(code, code.index(trace, *cortex_m("M33", TRCIDR8=1)),
                   "main[0:2] work[0:1] tick[0:2] work[1:4] main[2:3]", {})

    def test_low_overhead_loops(self):
        code = Thumb(main="bl plain; bl skipped; b main",
                     plain="push {lr}; dls lr, r0; 1: adds r1, #1; le lr, 1b; pop {pc}",
                     skipped="push {lr}; wls lr, r0, 2f; 1: nop; le lr, 1b; 2: pop {pc}")
        trace = (code.start(code.main[0]) + E + E + N + E + code.address(code.main[1]) + E + E + E
                 + code.address(code.main[2]) + E)
        self.check(code, code.index(trace, *cortex_m("M55")), "main[0:1] plain[0:4] plain[2:5] "
                   "main[1:2] skipped[0:2] skipped[4:5] main[2:3]", {})

    def test_tasks_of_an_rtos_keep_their_stacks(self):
        """Both tasks wait at one address, so only their next returns tell them apart."""
        code = Thumb(main="svc #0; b main", launch="bx lr", switch="nop; bx lr",
                     first="bl wait; b first", second="nop; bl wait; b second",
                     wait="nop; nop; bx lr")

        def switch_to(address):
            return (code.exception(PENDSV, code.wait[1]) + code.address(code.switch[0]) + E
                    + EXCEPTION_RETURN + code.address(address))

        def lap(after_call):
            return switch_to(code.wait[1]) + E + code.address(after_call) + E + E
        trace = (code.start(code.main[0]) + code.exception(SVCALL, code.main[1])
                 + code.address(code.launch[0]) + E + EXCEPTION_RETURN
                 + code.address(code.first[0]) + E + switch_to(code.second[0]) + E
                 + (lap(code.first[1]) + lap(code.second[2])) * 2)
        store = code.index(trace, *cortex_m("M7"))
        self.assertEqual(gaps(store), [])
        self.assertEqual(code.stacks(store, code.wait[2]), ["wait first", "wait second"] * 2)
        self.assertEqual(code.stacks(store, code.switch[0])[:2],
                         ["switch!PendSV wait first", "switch!PendSV wait second"])
        self.assertEqual({call["instructions"] for call in rows("calls", store, "wait")
                          if call["complete"]}, {5})


def ran(count):
    return bytes([0x80 | count << 2])


def branch(target, exception=None, cancels=False):
    """ETMv3's five-byte branch to Thumb code."""
    groups = target | 1, target >> 7, target >> 14, target >> 21
    body = bytes(0x80 | byte & 0x7f for byte in groups)
    if exception is None:
        return body + b"\x10"
    return body + bytes([0x50, 0x80 | cancels << 5 | exception % 16 << 1, exception >> 4])


class Etm3(Case):
    EXIT, UART = b"\x76", 16 + 37

    def index(self, trace):
        code = firmware()
        return code.index(bytes(5) + b"\x80\x08\x21" + struct.pack("<I", code.main[0] | 1) + trace
                          + ran(3) + branch(code.main[2]) + ran(1), *cortex_m4())

    def tick(self, **options):
        return branch(firmware().tick[0], SYSTICK, **options) + ran(2) + self.EXIT

    def test_tail_chaining_and_preempted_unstacking(self):
        code = firmware()
        for cancels in False, True:
            store = self.index(ran(3) + self.tick() + branch(code.tick[0], self.UART, cancels)
                               + ran(2) + self.EXIT + branch(code.work[1]))
            self.check(code, store, "main[0:2] work[0:1] tick[0:2] tick[0:2] work[1:4] main[2:3]",
                       {code.tick[0]: ["tick!SysTick work main", "tick!IRQ37 work main"],
                        code.work[2]: ["work main"]})

    def test_cancelled_instruction_runs_after_the_handler(self):
        code = firmware()
        self.check(code, self.index(ran(4) + self.tick(cancels=True) + branch(code.work[1])),
                   "main[0:2] work[0:1] tick[0:2] work[1:4] main[2:3]",
                   {code.tick[0]: ["tick!SysTick work main"]})

    def test_interrupt_right_after_a_call_or_a_return(self):
        code = firmware()
        store = self.index(ran(2) + self.tick() + branch(code.work[0]) + ran(4)
                           + branch(code.main[2]) + self.tick() + branch(code.main[2]) + ran(4))
        self.check(code, store, "main[0:2] tick[0:2] work[0:4] tick[0:2] main[2:3] main[0:2] "
                   "work[0:4] main[2:3]",
                   {code.tick[0]: ["tick!SysTick work main", "tick!SysTick main"],
                    code.work[0]: ["work main"] * 2})

    def test_late_arrival(self):
        code = firmware()
        store = self.index(ran(3) + branch(code.uart[0], self.UART) + self.tick()
                           + branch(code.uart[0]) + ran(6) + branch(code.uart[2]) + ran(1)
                           + self.EXIT + branch(code.work[1]))
        self.check(code, store,
                   "main[0:2] work[0:1] tick[0:2] uart[0:2] work[0:4] uart[2:3] work[1:4] "
                   "main[2:3]",
                   {code.tick[0]: ["tick!SysTick uart!IRQ37 work main"], code.main[2]: ["main"]})
