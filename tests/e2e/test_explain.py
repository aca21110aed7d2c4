"""explain finds a planted slow call of each cause, and says what was planted."""
import csv
import io
import sys
import unittest

from analysis_support import ODD_ROUND, ROUNDS, TICKS_PER_NS, recording
from oracles import ARM, X86
from support import TESTS, index, instructions, rows, scratch, tracedb

sys.path.insert(0, str(TESTS / "ptrec"))
import kcore  # noqa: E402
from scripted import STEP_TICKS, Code, Machine  # noqa: E402

DELAY_TICKS = 240000


def explain(*arguments):
    (row,) = rows("explain", *arguments)
    return row


def delayed(kind, *options, cross=X86):
    return recording("planted.c", "--delay", kind, "--delay-at", "delayed", ODD_ROUND + 1,
                     DELAY_TICKS, *options, cross=cross)


def every_kind_of_trace():
    return {"pt": recording("planted.c"), "etm": recording("planted.c", cross=ARM),
            "no time": recording("planted.c", "--no-timestamps", cross=ARM)}


class Explain(unittest.TestCase):
    def check(self, trace, case, cause, path, share=0.8):
        """The odd round is found, and one cause explains it."""
        why = explain(trace.store, case)
        self.assertEqual(why["index"], trace.entries(case)[ODD_ROUND])
        self.assertEqual(why["other_calls"], ROUNDS - 1)
        top = why["causes"][0]
        self.assertEqual(top["cause"], cause, why["causes"])
        self.assertRegex(" ".join(top["path"]), rf"^{case} {path}$")
        self.assertGreater(top["share"], share)
        self.assertAlmostEqual(sum(part["share"] for part in why["causes"]), 1, delta=0.001)
        self.assertAlmostEqual(sum(part["extra_instructions"] for part in why["causes"]),
                               why["instructions"] - why["typical_instructions"],
                               delta=len(why["causes"]))
        return why, top

    def check_code(self, case, cause, path, branch_in=None, marked=None, more=None):
        for name, trace in every_kind_of_trace().items():
            with self.subTest(name):
                why, top = self.check(trace, f"case_{case}", cause, path)
                self.assertEqual(why["measure"], "instructions" if name == "no time" else "time")
                if branch_in:
                    self.check_branch(trace, why["first_branch"], branch_in, marked or case)
                if more:
                    more(why, top)

    def check_branch(self, trace, branch, function, marked):
        self.assertEqual((branch["function"], branch["line"]),
                         (function, trace.line_with(f"/* {marked} */")))
        self.assertTrue(branch["file"].endswith("planted.c"))
        (instruction,) = instructions(trace.store, "--from", branch["position"], "--count", 1)
        self.assertEqual(instruction["ip"], branch["ip"])
        self.assertIn(instruction["class"], ("cond_jump", "call"))

    def test_a_callee_that_ran_only_here(self):
        def more(why, top):
            self.assertEqual((top["calls"], top["typical_calls"], top["mostly_in"]), (1, 0, "spin"))
            self.assertEqual(why["first_branch"]["typical_times"], 0)
        self.check_code("only_here", "only_here", "rebuild", "case_only_here", more=more)

    def test_a_callee_that_ran_more_often(self):
        def more(why, top):
            self.assertEqual((top["calls"], top["typical_calls"]), (60, 2))
            self.assertEqual(why["first_branch"]["typical_times"], 2)
        self.check_code("more_often", "more_often", "checksum", "case_more_often", more=more)

    def test_a_deep_callee_that_ran_longer(self):
        self.check_code("longer", "longer", "outer inner spin", "spin")

    def test_many_small_callees_are_named_by_their_caller(self):
        trace = recording("planted.c")
        why = explain(trace.store, "case_spread", "--measure", "instructions")
        self.assertEqual([(part["cause"], part["function"]) for part in why["causes"]][0],
                         ("longer", "all_steps"))
        self.assertIn("and its callees", why["causes"][0]["detail"])

    def test_an_indirect_call_with_another_target(self):
        self.check_code("indirect", "only_here", "rebuild", "case_indirect",
                        more=lambda why, _: self.assertRegex(why["first_branch"]["detail"],
                                                             "rebuild, where .* do_nothing"))

    def test_a_signal_handler(self):
        self.check_code("signal", "interrupt", r"\w*kill on_signal",
                        more=lambda why, top: self.assertEqual(top["mostly_in"], "spin"))

    def test_time_on_other_stacks(self):
        self.check(recording("planted.c"), "case_other_stacks", "other_stacks", r"\w*swapcontext")

    def check_delay(self, kind, cause, path):
        for cross in X86, ARM:
            with self.subTest(cross):
                why, top = self.check(delayed(kind, cross=cross), "case_delayed", cause, path, 0.9)
                self.assertAlmostEqual(top["extra_ns"], DELAY_TICKS / TICKS_PER_NS, delta=4000)
                self.assertIsNone(why["first_branch"])

    def test_the_same_instructions_running_slower(self):
        self.check_delay("stall", "slower", "load( spin)?")

    def test_a_slow_system_call(self):
        self.check_delay("syscall", "kernel", r"\w*getppid")

    def test_an_interrupt_in_the_untraced_kernel(self):
        self.check_delay("interrupt", "interrupt", "load")

    def test_being_switched_out(self):
        self.check_delay("preempt", "switched_out", "load")

    def test_a_traced_kernel_shows_where_it_was_slow(self):
        folder, machine = scratch(), Machine(kernel=True)
        user = Code(folder / "user", 0x401000, """
            function main
                call request
                jnz main
                syscall
            function request
                syscall
                ret""")
        kernel = Code(folder / "kernel", 0xffffffff81000000, """
                .fill 16, 1, 0xcc
            function entry_SYSCALL_64
                call sys_read
            at_exit:
                sysretq
            function sys_read
                jnz sys_read
                ret""")
        kcore.install(machine, folder / "perf.data", kernel, {})
        cpu = machine.cpus[0]
        cpu.switch_to(100)
        cpu.map(user)
        cpu.enable(user["main"], user, kernel)
        for call in range(9):
            cpu.walk(kernel["entry_SYSCALL_64"])
            for _ in range(20 if call == 5 else 1):
                cpu.walk(True)
                cpu.tick()
            cpu.walk(False, kernel["at_exit"], user["request"] + 2, user["main"] + 5, call < 8)
        cpu.disable()
        machine.write(folder / "perf.data/data")
        top = explain(index(folder / "perf.data"), "request")["causes"][0]
        self.assertEqual((top["cause"], top["function"], top["mostly_in"]),
                         ("kernel", "entry_SYSCALL_64", "sys_read"))
        self.assertEqual(top["extra_instructions"], 19)
        self.assertAlmostEqual(top["extra_ns"], 19 * STEP_TICKS / TICKS_PER_NS, delta=2)

    def test_a_typical_call_has_nothing_to_explain(self):
        trace = recording("planted.c")
        position = trace.entries("case_longer")[3]
        why = explain(trace.store, position + 1, "--measure", "instructions")
        self.assertEqual((why["index"], why["causes"], why["first_branch"]), (position, [], None))
        self.assertIn("no more instructions",
                      tracedb("explain", trace.store, position, "--measure", "instructions").stdout)

    def test_the_range_chooses_the_typical_calls(self):
        trace = recording("planted.c")
        entries = trace.entries("case_longer")
        why = explain(trace.store, entries[ODD_ROUND], "--to", entries[4])
        self.assertEqual((why["other_calls"], why["causes"][0]["function"]), (5, "spin"))
        self.assertLessEqual(explain(trace.store, "case_longer", "--to", entries[4])["index"],
                             entries[4])

    def test_a_function_with_one_call_cannot_be_compared(self):
        done = tracedb("explain", recording("planted.c").store, "main", status=1)
        self.assertIn("no other complete call", done.stderr)

    def test_gaps_are_stated(self):
        trace = recording("gap.c", "--gap", "gap_starts", "gap_ends")
        why = explain(trace.store, rows("errors", trace.store)[0]["index"])
        self.assertEqual((why["function"], why["complete"], why["gaps"]), ("after", False, 1))
        done = tracedb("explain", trace.store, "before", status=1)
        self.assertIn("no complete call", done.stderr)

    def test_the_example_of_the_manual_in_each_form(self):
        trace = recording("hash_set.c")
        line = trace.line_with("if (2 * count >= capacity)")
        table = tracedb("explain", trace.store, "insert").stdout
        self.assertRegex(table, r"only_here .* grow ran only here: 1 call.* mostly in hash")
        self.assertRegex(table, rf"first branch .* hash_set.c:{line} in insert")
        lines = list(csv.DictReader(io.StringIO(
            tracedb("explain", trace.store, "insert", "--csv").stdout)))
        self.assertEqual((lines[0]["cause"], lines[0]["function"]), ("only_here", "grow"))
        self.assertEqual((lines[-1]["cause"], lines[-1]["line"]), ("first_branch", str(line)))


class Wakers(unittest.TestCase):
    def waker(self, callee):
        """Thread 100 is switched out in one call of `callee`, while thread 200 unlocks."""
        code = Code(scratch() / "locks", 0x401000, f"""
            function main\n call update\n jmp main
            function update\n call {callee}\n ret
            function mutex_lock\n syscall\n ret
            function mutex_unlock\n syscall\n ret""")
        machine = Machine()
        cpu = machine.cpus[0]
        for thread in 200, 100:
            cpu.switch_to(thread)
            cpu.map(code)
        cpu.run(code["main"], [code])
        for number in range(ROUNDS):
            if number == ODD_ROUND:
                cpu.switch_to(200)
                machine.tsc += DELAY_TICKS
                cpu.run(code["mutex_unlock"], [code])
                cpu.switch_to(100)
            cpu.run(code[callee] + 2, [code], code["update"] + 5, code["main"] + 5)
        store = index(machine.write(scratch() / "perf.data"))
        return explain(store, "update")["causes"][0]["wait"]["waker"]

    def test_a_thread_that_is_preempted_in_an_unlock_has_none(self):
        self.assertEqual(self.waker("mutex_lock")["thread"], "200")
        self.assertIsNone(self.waker("mutex_unlock"))
