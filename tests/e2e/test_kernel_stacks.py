"""Stacks through what hardware and Linux do and the recorder cannot: each script says what ran."""
import unittest

from puppet import KERNEL, TX_BEGIN, TX_COMMIT, USER, VMRESUME, Puppet, packets
from support import index, rows, scratch


class Scripted(unittest.TestCase):
    start = USER

    def setUp(self):
        self.cpu, self.expected = Puppet((100, 200), self.start), {}

    def expect(self, stack):
        self.expected[self.cpu.position()] = stack

    def check(self, errors=(), **completeness):
        store = self.cpu.index()
        self.assertEqual({at: self.cpu.stack(at) for at in self.expected}, self.expected)
        self.assertEqual([error["kind"] for error in rows("errors", store)], list(errors))
        self.assertEqual({name: self.cpu.completeness(name) for name in completeness}, completeness)


class Kernel(Scripted):
    start = KERNEL

    def test_nested_interrupts(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        in_f = cpu.syscall("entry")
        cpu.jump("g")
        in_g = cpu.interrupt("entry")
        in_entry = cpu.interrupt("handler")
        self.expect("handler:interrupt entry:interrupt g:tail entry:interrupt f main")
        for place in (in_entry, in_g, in_f):
            cpu.iret(place)
        self.expect("f main")
        cpu.ret(in_main)
        self.check(f=[True], entry=[True, True], handler=[True])

    def test_a_signal_restarts_a_system_call(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        in_f = cpu.syscall("entry")
        cpu.iret("handler")
        self.expect("handler:interrupt f main")
        cpu.ret("restorer")
        cpu.syscall("entry")
        self.expect("entry:interrupt restorer:interrupt f main")
        cpu.iret(in_f - 2)
        self.expect("f main")
        cpu.jump("entry")
        cpu.iret(in_f)
        cpu.ret(in_main)
        self.check(f=[True], handler=[True])

    def test_a_forked_thread_and_its_parent_keep_their_own_stacks(self):
        cpu = self.cpu

        def switch_to(thread):
            cpu.cpu.switch_to(thread)
            cpu.cpu.tick()
            return cpu.call("__switch_to")

        in_main = cpu.call("f")
        in_f = cpu.syscall("entry")
        cpu.call("schedule")
        in_schedule = switch_to(200)
        cpu.ret("g")
        cpu.iret(in_f)
        cpu.ret(in_main)
        cpu.syscall("entry")
        cpu.call("schedule")
        switch_to(100)
        cpu.ret(in_schedule)
        cpu.index()
        self.assertEqual(cpu.stack("100:end"), "schedule entry:interrupt f main")
        self.assertEqual(cpu.stack("200:end"), "schedule entry:interrupt main")

    def test_only_the_kernel_is_traced(self):
        cpu = self.cpu
        cpu.iret(None)
        for _ in range(2):
            cpu.enable("entry")
            in_entry = cpu.call("f")
            in_f = cpu.interrupt("handler")
            self.expect("handler:interrupt f entry")
            cpu.iret(in_f)
            cpu.ret(in_entry)
            cpu.iret(None)
        cpu.enable("main")
        self.check(entry=[True, True], f=[True, True])

    def test_a_breakpoint_that_emulates_a_call(self):
        """While Linux patches a call, its int3 handler makes the call by iret."""
        cpu = self.cpu
        in_main = cpu.call("f")
        cpu.interrupt("entry")
        cpu.iret("g")
        cpu.ret(cpu.inside("f"))
        self.expect("f main")
        cpu.ret(in_main)
        self.expect("main")
        self.check(f=[True])

    def switch_away_and_back(self, resume):
        """perf stops the trace of a task inside schedule(), and starts it by other calls."""
        cpu = self.cpu
        in_main = cpu.call("f")
        in_f = cpu.call("schedule")
        cpu.call("g")
        cpu.call("write_msr")
        cpu.interrupt(None)
        cpu.cpu.switch_to(200)
        cpu.cpu.switch_to(100)
        resume()
        self.expect("h schedule f main")
        cpu.ret(cpu.inside("schedule"))
        cpu.ret(in_f)
        self.expect("f main")
        cpu.ret(in_main)
        self.check(f=[True], g=[False])

    def test_tracing_starts_again_where_it_stopped(self):
        def resume():
            self.cpu.enable(self.cpu.cpu.ip)
            self.cpu.ret(self.cpu.inside("h"))

        self.switch_away_and_back(resume)

    def test_tracing_starts_again_elsewhere(self):
        self.switch_away_and_back(lambda: self.cpu.enable(self.cpu.inside("h")))

    def test_a_guest_runs_inside_a_system_call(self):
        cpu = self.cpu
        cpu.syscall("entry")
        in_entry = cpu.call("f")
        in_f = cpu.call("g")
        cpu.run(VMRESUME, None)
        cpu.enable(cpu.inside("g"))
        cpu.ret(in_f)
        self.expect("f entry:interrupt main")
        cpu.ret(in_entry)
        self.check(f=[True])

    def test_a_piece_would_start_between_a_switch_record_and_the_switch(self):
        cpu = self.cpu
        in_main = cpu.call("schedule")

        def before_the_switch():
            cpu.cpu.trace += bytes(1 << 20)
            cpu.sync()
            cpu.ret(in_main)
            cpu.call("__switch_to")

        cpu.cpu.switch_to(200, before_the_switch)
        cpu.ret(in_main)
        cpu.sync()
        counts = {row["tid"]: row["instructions"] for row in rows("threads", cpu.index())}
        self.assertEqual(counts, {tid: len(ran) for tid, ran in cpu.machine.addresses.items()})


class Filters(Scripted):
    def test_a_function_that_leaves_by_a_tail_call(self):
        cpu = self.cpu
        cpu.ret(None)
        for _ in range(3):
            cpu.enable("f")
            self.expect("f")
            cpu.jump(cpu.inside("f"))
            cpu.jump(None)
        cpu.enable("f")
        cpu.ret(None)
        cpu.enable("main")
        self.check(f=[False, False, False, True])

    def test_a_callback_does_not_take_the_frame_of_a_stub(self):
        cpu = self.cpu
        in_main = cpu.call("__x86_indirect_thunk")
        cpu.jump(None)
        for _ in range(2):
            cpu.enable("f")
            self.expect("f __x86_indirect_thunk main")
            cpu.ret(None)
        cpu.enable(in_main)
        self.expect("main")
        self.check(f=[True, True])


class Transactions(Scripted):
    def test_an_abort_brings_back_the_lock_function(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        cpu.transaction(TX_BEGIN)
        cpu.ret(in_main)
        cpu.call("g", site=1)
        cpu.abort(cpu.inside("f"))
        self.expect("f main")
        cpu.ret(in_main)
        self.expect("main")
        self.check()

    def test_an_abort_whose_beginning_was_lost(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        cpu.transaction(TX_BEGIN)
        cpu.transaction(TX_COMMIT)
        cpu.ret(in_main)
        cpu.call("g")
        in_g = cpu.call("f")
        in_f = cpu.call("h")
        cpu.overflow(in_f)
        cpu.abort(cpu.inside("f"))
        self.expect("f g main")
        cpu.ret(in_g)
        self.check(["overflow"])


class Gaps(Scripted):
    def test_a_stack_is_not_joined_to_a_later_one(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        cpu.overflow(cpu.inside("g"))
        in_g = cpu.call("h")
        cpu.overflow(in_main)
        cpu.ret(in_g)
        cpu.ret(cpu.inside("i"))
        self.expected["100:0"] = "main g i"
        self.check(2 * ["overflow"], g=[False, False])

    def test_many_gaps_in_a_deep_stack(self):
        """Readers must not need memory for the product of the two."""
        cpu, count = self.cpu, 3000
        for _ in range(count):
            in_f = cpu.call("f")
        for _ in range(count):
            cpu.call("g")
            cpu.overflow(cpu.inside("h"))
            cpu.ret(in_f)
        self.expect(count * "f " + "main")
        self.check(count * ["overflow"])

    def test_a_sync_point_shows_that_tracing_was_enabled_unseen(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        cpu.syscall(None)
        cpu.cpu.trace += packets.PSB + packets.PSBEND
        cpu.sync()
        cpu.ret(in_main)
        self.check(["mismatch"], f=[False])

    def test_user_code_runs_on_while_the_recorder_pauses(self):
        cpu = self.cpu
        in_main = cpu.call("f")
        cpu.call("g")
        cpu.interrupt(None)
        cpu.enable(cpu.inside("f"))
        self.expect("f main")
        cpu.ret(in_main)
        self.check(f=[False], g=[False])

    def test_threads_that_run_after_the_trace_of_a_cpu_breaks_off(self):
        cpu = self.cpu
        cpu.syscall(None)
        cpu.cpu.switch_to(200)
        cpu.enable("main")
        cpu.call("f")
        cpu.cpu.switch_to(100)
        store = index(cpu.machine.write(scratch() / "perf.data"))
        self.assertCountEqual([(error["thread"], error["kind"]) for error in rows("errors", store)],
                              [("100", "truncated"), ("200", "truncated")])
