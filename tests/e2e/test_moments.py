"""What threads were doing at a moment or in a window of time. Each script says what happened."""
import functools
import unittest

from puppet import Code, Machine, Puppet, USER
from support import index, rows, scratch, tracedb

import perf_records as records  # on the path that puppet sets

TICKS_IN_MS = 2_400_000
PROGRAM = """
    function sleeper\n call nap\n syscall
    function nap\n syscall\n ret
    function handler\n nop\n syscall
    function stuck\n call hang\n syscall
    function hang\n syscall\n ret
    function brief\n nop\n syscall
    function late\n nop\n syscall
    function worker\n syscall\n jmp worker"""


@functools.cache
def sleepers():
    """From 0 ms on, 100 sleeps in `nap` until a signal at 10 ms, 200 hangs for good, 300 has exited
    and 500 works once a millisecond until 12 ms. 400 is created at 8 ms."""
    code, machine = Code(scratch() / "sleepers", USER, PROGRAM), Machine()
    cpu, zero = machine.cpus[0], machine.tsc

    def start(pid, function):
        cpu.note(records.fork(cpu.now()._replace(pid=pid, tid=pid), 1))
        cpu.switch_to(pid)
        cpu.map(code)
        cpu.run(code[function], [code])

    for pid, function in (100, "sleeper"), (200, "stuck"), (300, "brief"):
        start(pid, function)
    cpu.note(records.thread_exit(cpu.now()))
    start(500, "worker")
    for millisecond in range(1, 13):
        cpu.switch_to(0)
        machine.tsc = zero + millisecond * TICKS_IN_MS
        if millisecond == 8:
            start(400, "late")
        if millisecond == 10:
            cpu.switch_to(100)
            cpu.run(code["handler"], [code])
        cpu.switch_to(500)
        cpu.run(code["worker"] + 2, [code])
    return index(machine.write(scratch() / "perf.data")), zero


def ns(milliseconds):
    return records.nanoseconds(sleepers()[1] + round(milliseconds * TICKS_IN_MS))


def at(milliseconds):
    return f"{ns(milliseconds)}ns"


def stacks(store, position):
    found = {}
    for frame in rows("stack", store, position):
        found.setdefault(int(frame["thread"]), []).append(frame["function"])
    return found


def states(store, position):
    return {row["tid"]: (row["state"], row["function"])
            for row in rows("threads", store, "--at", position)}


class Moments(unittest.TestCase):
    def setUp(self):
        self.store = sleepers()[0]

    def test_stacks_are_those_of_the_living_threads_where_they_stopped(self):
        self.assertEqual(stacks(self.store, at(5.5)),
                         {100: ["nap", "sleeper"], 200: ["hang", "stuck"], 500: ["worker"]})

    def test_a_named_thread_without_a_stack_gets_a_reason(self):
        for thread, reason in (300, "had ended"), (400, "had not run yet"):
            done = tracedb("stack", self.store, f"{thread}:{at(5.5)}", "--json")
            self.assertEqual(done.stdout, "")
            self.assertIn(reason, done.stderr)

    def test_the_end_covers_all_threads(self):
        self.assertEqual({thread: stack[0] for thread, stack in stacks(self.store, "end").items()},
                         {100: "handler", 200: "hang", 300: "brief", 400: "late", 500: "worker"})

    def test_states(self):
        self.assertEqual(states(self.store, at(5.5)), {
            100: ("switched_out", "nap"), 200: ("switched_out", "hang"), 300: ("ended", None),
            400: ("not_started", None), 500: ("switched_out", "worker")})
        since = {row["tid"]: row["since_ns"]
                 for row in rows("threads", self.store, "--at", at(5.5))}
        self.assertTrue(ns(0) < since[100] < since[200] < since[300] < ns(1))
        self.assertTrue(ns(5) < since[500] < ns(5.5))

    def test_at_the_end_a_thread_is_where_it_exited(self):
        self.assertEqual(states(self.store, "end")[300], ("ended", "brief"))

    def test_an_instruction_stands_for_its_time(self):
        found = states(self.store, "400:0")
        self.assertEqual((found[400], found[100]), (("running", "late"), ("switched_out", "nap")))

    def test_between_a_system_call_and_the_switch_a_thread_is_in_the_kernel(self):
        times = {row["event"]: row["tsc"] for row in rows("events", self.store, "--thread", 200)}
        self.assertEqual(states(self.store, f"{times['switch_out'] - 1}tsc")[200],
                         ("kernel", "hang"))

    def test_a_slice_cannot_tell_what_came_after_it(self):
        part = index(self.store, "--to", at(3.5))
        self.assertEqual(states(part, "end")[100], ("unknown", "nap"))

    def spent(self, first, last):
        return {row["function"]: row["total_ns"]
                for row in rows("functions", self.store, "--from", at(first), "--to", at(last))}

    def test_a_window_counts_all_of_its_time_and_no_more(self):
        found = self.spent(2, 6)
        for function in "nap", "sleeper", "hang", "stuck", "worker":
            self.assertAlmostEqual(found.pop(function), 4_000_000, delta=1)
        self.assertEqual(found, {})

    def test_windows_add_up(self):
        whole = self.spent(0, 12)
        parts = [self.spent(*ends) for ends in ((0, 3), (3, 11), (11, 12))]
        for function, total in whole.items():
            self.assertAlmostEqual(sum(part.get(function, 0) for part in parts), total, delta=3)

    def test_without_a_window_a_threads_time_ends_at_its_last_event(self):
        (hang,) = (row for row in rows("functions", self.store) if row["function"] == "hang")
        self.assertLess(hang["total_ns"], 1_000_000)


class Gaps(unittest.TestCase):
    def test_their_time_is_no_functions(self):
        script = Puppet([100], USER)
        script.call("f")
        script.sync()
        before = script.machine.tsc
        script.jump(script.inside("f"))
        script.machine.tsc += 50 * TICKS_IN_MS
        script.overflow(script.inside("g"), timed=True)
        script.jump(script.inside("g"))
        store = script.index()
        rebuilt, part = index(store), index(store, "--from", 1)
        for each, *range_ in [store], [store, "--from", 1], [rebuilt], [part]:
            self.assertLess(max(row["total_ns"] for row in rows("functions", each, *range_)), 10**6)
        self.assertEqual(states(store, f"{before + TICKS_IN_MS}tsc"), {100: ("gap", None)})
        tracedb("verify", store, "--deep")


class Processes(unittest.TestCase):
    def test_outline_merges_a_binary_at_two_addresses(self):
        machine, path = Machine(), scratch() / "shared"
        cpu = machine.cpus[0]
        for pid, address, rounds in (100, 0x555500001000, 40), (200, 0x566600001000, 60):
            code = Code(path, address, "function main\n call spin\n syscall\n"
                        "function spin\n nop\n nop\n jnz spin\n ret", shared=True)
            cpu.switch_to(pid)
            cpu.map(code)
            cpu.run(code["main"], [code], *[True] * (rounds - 1), False, code["main"] + 5)
        store = index(machine.write(scratch() / "perf.data"))
        block, item, *_ = rows("outline", store, "--hot", "--layer", "blocks")
        self.assertEqual((block["function"], block["ip"], item["repeat"]), ("spin", None, 100))
