"""Whatever a CPU does, the index must agree with a replay, and the replay with what ran."""
import collections
import os
import random
import unittest
from unittest import mock

from puppet import CALLS, MIDDLE, NAMES, NOWHERE, TX_BEGIN, TX_COMMIT, USER, Puppet, packets
from support import index, rows, tracedb

THREADS = (100, 200)
MOVES = 600
SEEDS = int(os.environ.get("TRACEDB_SEEDS", 4))
COSTS = ("entries", "self_instructions", "total_instructions", "self_ns", "total_ns")


class Chaos(Puppet):
    """Mostly returns to where it should, and otherwise goes anywhere."""

    def __init__(self, seed):
        super().__init__(THREADS, USER)
        self.random = random.Random(seed)
        self.returns = {thread: [] for thread in THREADS}
        self.names = self.random.sample(NAMES, self.random.randint(3, len(NAMES)))
        self.run_each_thread(lambda: self.jump(self.here(MIDDLE)))
        moves = {self.make_call: 30, self.make_return: 30, self.make_jump: 12, self.make_trap: 6,
                 self.make_trap_return: 6, self.cpu.tick: 10, self.make_gap: 3, self.pause: 4,
                 self.make_transaction: 3, self.sync: 1, self.end_chunk: .5}
        weights = [weight * self.random.choice((0.1, 1, 1, 2)) for weight in moves.values()]
        for move in self.random.choices(list(moves), weights, k=MOVES):
            move()
        self.run_each_thread(self.spin)

    def run_each_thread(self, move):
        for thread in THREADS:
            self.syscall(None)
            self.cpu.switch_to(thread)
            self.enable(self.back())
            move()

    def function(self):
        return self.random.choice(self.names)

    def anywhere(self):
        offsets = (0, MIDDLE, *(at + 2 for at in CALLS))
        return self.code[self.function()] + self.random.choice(offsets)

    def back(self):
        returns = self.returns[self.cpu.tid]
        if returns and self.random.random() < .9:
            return returns.pop(self.random.choice((*8 * [-1], self.random.randrange(len(returns)))))
        return self.anywhere()

    def remember(self, address):
        self.returns[self.cpu.tid].append(address)

    def make_call(self):
        self.remember(self.call(self.function(), self.random.randrange(2)))

    def make_return(self):
        self.ret(self.back())

    def make_jump(self):
        for _ in range(self.random.choice((1, 1, 1, 7))):
            self.jump(self.random.choice((self.function, self.function, self.anywhere))())

    def make_trap(self):
        self.remember(self.random.choice((self.syscall, self.interrupt))(self.function()))

    def make_trap_return(self):
        self.iret(self.back())

    def make_gap(self):
        if self.random.randrange(2):
            self.overflow(self.back())
        else:
            self.remember(self.random.choice((self.call, self.ret, self.jump))(NOWHERE)
                          or self.anywhere())
            self.land(packets.TIP, self.back())

    def pause(self):
        moves = (self.call, self.ret, self.jump, self.syscall, self.interrupt, self.iret)
        self.remember(self.random.choice(moves)(None) or self.anywhere())
        self.cpu.switch_to(self.random.choice(THREADS))
        self.enable(self.random.choice((self.back, self.back, self.function))())

    def make_transaction(self):
        if self.random.randrange(3):
            self.transaction(self.random.choice((TX_BEGIN, TX_COMMIT)))
        else:
            self.abort(self.back())

    def end_chunk(self):
        self.spin()
        self.pause()


def costs(store, *options):
    return collections.Counter({(row["function"], cost): row[cost]
                                for row in rows("functions", store, *options) for cost in COSTS})


class RandomStacks(unittest.TestCase):
    def check_costs(self, store, thread, count, cut):
        """A whole thread's come from the index, and a part's from a replay."""
        indexed = +costs(store, "--thread", thread)
        replayed = (costs(store, "--thread", thread, "--to", f"{thread}:{cut}")
                    + costs(store, "--thread", thread, "--from", f"{thread}:{cut + 1}"))
        self.assertEqual({key: (indexed[key], replayed[key]) for key in indexed | replayed
                          if indexed[key] != replayed[key]}, {})
        self.assertEqual(sum(value for (_, cost), value in indexed.items()
                             if cost == "self_instructions"), count)

    def check_calls(self, store):
        """Each entry is one call, and no frame is older than its caller."""
        for row in rows("sql", store, """
                SELECT name, entries,
                    (SELECT count(*) FROM calls WHERE function_id = functions.id) AS calls
                FROM functions"""):
            self.assertLessEqual(row["entries"], row["calls"], row)
        self.assertEqual(rows("sql", store, """
            SELECT child.id FROM frames child JOIN frames parent ON child.parent_id = parent.id
            WHERE child.first_index < parent.first_index OR parent.instructions > parent.span"""),
                         [])

    def check_pieces(self, store, recording):
        """A cut at each sync point moves calls from the workers to the stitcher."""
        with mock.patch.dict(os.environ, TRACEDB_PIECE_BYTES="1"):
            cut = index(recording, "--no-lines")
        calls = """SELECT thread, insn_index, end_index, instructions, function, caller, kind,
            complete, duration_ns FROM calls WHERE instructions ORDER BY 1, 2, 3, 4, 5, 6, 7, 8"""
        self.assertEqual(rows("sql", cut, calls), rows("sql", store, calls))

    def test_the_index_agrees_with_a_replay(self):
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                chaos = Chaos(seed)
                store = chaos.index()
                tracedb("verify", store, "--deep")
                self.check_calls(store)
                self.check_pieces(store, chaos.recording)
                for thread, addresses in chaos.machine.addresses.items():
                    # Inside a block, so that no frame without instructions lies between the parts.
                    cut = addresses.index(chaos.code["spin"])
                    self.check_costs(store, thread, len(addresses), cut)
