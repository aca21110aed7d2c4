"""The number of workers changes nothing in the store. `./run races` runs this under TSan."""
import unittest

from oracles import ARM
from stores import contents
from support import compile_program, index, record, workload


class Jobs(unittest.TestCase):
    def check(self, recording):
        alone = contents(index(recording, "-j", 1))
        for jobs in 2, 5:
            self.assertEqual(contents(index(recording, "-j", jobs)), alone)

    def test_one_thread(self):
        self.check(workload("small") / "perf.data")

    def test_threads_that_migrate(self):
        self.check(workload("threads") / "perf.data")

    def test_arm(self):
        program = compile_program("busy_threads.c", "-O2", "-static", "-pthread", cross=ARM)
        self.check(record(program) / "perf.data")
