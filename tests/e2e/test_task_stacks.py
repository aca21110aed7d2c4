"""Stacks that a scheduler switches, and calls that cannot be complete. A script says what ran."""
import unittest

from puppet import KERNEL, USER, Puppet
from support import index, rows, scratch, tracedb


def reasons(store, function):
    return [call["why_incomplete"] for call in rows("calls", store, function)]


class BareKernel(unittest.TestCase):
    """One CPU's buffer, without switch records."""

    def setUp(self):
        self.cpu, self.expected = Puppet((100,), KERNEL), {}

    def block(self, *functions):
        """Calls down to the switch, and returns the addresses to come back to, innermost first."""
        return [self.cpu.call(name) for name in (*functions, "schedule", "__switch_to")][::-1]

    def wake(self, returns, stack):
        self.cpu.ret(returns[0])
        self.expected[self.cpu.position().replace("100:", "cpu0:")] = stack
        for address in returns[1:]:
            self.cpu.ret(address)

    def check(self):
        self.cpu.jump(None)
        raw = scratch() / "trace.pt"
        raw.write_bytes(self.cpu.cpu.trace)
        store = self.cpu.store = index("--raw-pt", raw, "--elf", self.cpu.code.path)
        self.assertEqual({at: self.cpu.stack(at) for at in self.expected}, self.expected)
        self.assertEqual(rows("info", store)[0]["unmatched_returns"], 0)
        return store

    def test_the_next_returns_tell_the_tasks_apart(self):
        first = self.block("f")
        self.cpu.ret("entry")
        second = self.block("g")
        self.cpu.ret("handler")
        self.block("h")
        self.wake(second, "schedule g entry")
        self.block("i")
        self.wake(first, "schedule f main")
        self.assertEqual(reasons(self.check(), "schedule"),
                         [None, None, "trace_end", "trace_end"])

    def test_a_task_from_before_the_trace_is_not_taken_for_a_known_one(self):
        known = self.block("f")
        self.cpu.ret("entry")
        self.block("g")
        self.wake([known[0], self.cpu.code["j"] + 4], "schedule j")
        self.block()
        self.wake(known, "schedule f main")
        self.assertEqual(reasons(self.check(), "f"), [None])

    def test_a_task_that_blocks_again_before_it_shows_itself(self):
        first = self.block("f", "h")
        self.cpu.ret("entry")
        self.block("g", "h")
        self.cpu.ret("handler")
        third = self.block("i")
        self.wake(first[:2], "schedule h f main")
        again = self.block("j")
        self.wake(third, "schedule i handler")
        self.block()
        self.wake(again + first[2:], "schedule j h f main")
        self.assertEqual(reasons(self.check(), "h"), [None, "trace_end"])

    def test_tasks_that_are_alike_make_no_complete_call(self):
        self.block("f")
        for _ in range(2):
            self.cpu.ret("entry")
            twin = self.block("g")
        self.cpu.ret("handler")
        self.block("h")
        for _ in range(2):
            self.wake(twin, "schedule g entry")
            self.block("i")
        self.assertEqual(reasons(self.check(), "g"), 2 * ["lost_stack"])

    def test_a_return_thunk_is_no_call(self):
        cpu = self.cpu
        for _ in range(3):
            in_main = cpu.call("f")
            cpu.jump("__x86_return_thunk")
            in_thunk = cpu.interrupt("handler")
            self.expected[cpu.position().replace("100:", "cpu0:")] = "handler:interrupt f main"
            cpu.iret(in_thunk)
            cpu.ret(in_main)
        store = self.check()
        self.assertEqual((reasons(store, "f"), reasons(store, "__x86_return_thunk")),
                         (3 * [None], []))
        self.assertEqual(len(rows("find", store, hex(cpu.code["__x86_return_thunk"]))), 3)


class Goroutines(unittest.TestCase):
    def test_a_goroutine_that_a_signal_preempts(self):
        """The handler makes it call asyncPreempt, here `entry`, from where it was interrupted."""
        cpu = Puppet((100,), USER)
        in_main = cpu.call("f")
        cpu.jump(cpu.inside("f"))
        in_f = cpu.interrupt(None)
        cpu.enable("handler")
        cpu.ret("restorer")
        cpu.syscall(None)
        cpu.enable("entry")
        in_preempt = cpu.call("runtime.mcall")
        for goroutine in "g", in_preempt:
            cpu.call("runtime.park_m")
            cpu.call("gogo")
            cpu.jump(goroutine)
            if goroutine == "g":
                other = cpu.position()
                cpu.call("runtime.mcall", site=1)
        resumed = cpu.position()
        cpu.ret(in_f)
        cpu.ret(in_main)
        store = cpu.index()
        self.assertEqual([cpu.stack(other), cpu.stack(resumed)], ["g", "entry:interrupt f main"])
        self.assertEqual(reasons(store, "f"), [None])


class Reasons(unittest.TestCase):
    def test_each_incomplete_call_says_why(self):
        cpu = Puppet((100,), USER)
        cpu.ret(cpu.inside("i"))
        in_i = cpu.call("f")
        cpu.overflow(in_i)
        cpu.call("g")
        cpu.ret(cpu.inside("j"))
        stray = cpu.position()
        cpu.call("h")
        store = cpu.index()
        self.assertEqual({name: reasons(store, name) for name in "ifgjh"},
                         {"i": ["trace_start"], "f": ["gap"], "g": ["lost_stack"],
                          "j": ["lost_stack"], "h": ["trace_end"]})
        self.assertEqual(rows("sql", store,
                              "SELECT why_incomplete FROM calls WHERE function = 'f'"),
                         [{"why_incomplete": "gap"}])
        for each in store, index(store, "--from", 1), index(store, "--switch-function", "none"):
            self.assertEqual([(f"{row['thread']}:{row['index']}", int(row["ip"], 16))
                              for row in rows("events", each)
                              if row["event"] == "unmatched_return"],
                             [(stray, cpu.inside("j"))])
            tracedb("verify", each, "--deep")
