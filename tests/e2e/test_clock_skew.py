"""A thread moves to a CPU whose clock is behind, and its time stands still for a while."""
import itertools

from overnight_support import STORE, Job
from scripts import PID, Machine, Scripted, packets, records, start
from stores import contents
from support import rows, scratch, tracedb

SOURCE = """
    function main
        call outer
        at_after_outer: jz main
        syscall
    function outer
        call inner
        at_after_inner: ret
    function inner
        ret
"""
CALLS, CALL_TICKS, SKEW_TICKS = 60, 7001, 100000


class Skew(Scripted):
    def record(self, turns):
        """Returns the machine, and how long each call of `inner` took by the thread's time."""
        machine, code, durations, latest = Machine(cpus=2), self.code(SOURCE), [], 0
        start(machine, code)
        for cpu in itertools.islice(itertools.cycle(machine.cpus), turns):
            cpu.switch_to(PID)
            cpu.sync()
            cpu.enable(code["main"], code)
            tsc = machine.tsc
            for call in range(CALLS):
                entry, tsc = max(tsc, latest), tsc + CALL_TICKS
                cpu.trace += packets.tsc(tsc)
                cpu.walk(code["at_after_inner"], code["at_after_outer"], call + 1 < CALLS)
                latest = max(tsc, latest)
                durations.append(records.nanoseconds(latest) - records.nanoseconds(entry))
            cpu.disable()
            machine.tsc = latest - SKEW_TICKS
            cpu.switch_to(0)
        return machine, durations

    def test_calls_cost_only_the_time_that_passes_for_the_thread(self):
        machine, durations = self.record(turns=4)
        self.assertIn(0, durations)
        store = self.check(machine)
        costs = {row["function"]: row for row in rows("functions", store)}
        self.assertEqual(
            (costs["inner"]["self_ns"], costs["outer"]["total_ns"], costs["outer"]["self_ns"]),
            (sum(durations), sum(durations), 0))
        tracedb("verify", store, "--deep")

    def test_any_number_of_jobs_and_a_resumed_run_give_the_same_store(self):
        job = Job(self.record(turns=16)[0].write(self.recording))
        tracedb("verify", job.unbroken, "--deep")
        for jobs, checkpoints in (1, 2), (3, 4):
            folder = scratch()
            job.kill_after(folder, checkpoints, "-j", str(jobs))
            self.assertIn("checkpoint", job.run(folder, "-j", str(jobs)))
            self.assertEqual(contents(folder / STORE), job.expected)
