"""Real programs, indexed and compared with the recorder's truth and with perf."""
import collections
import hashlib
import subprocess
import unittest

from oracles import perf_script
from support import (SANITIZED, TRACEDB, index, rows, scratch, tracedb, truth, workload,
                     workload_store)

# The large ones add nothing for the sanitizers but time.
WORKLOADS = ["small", "threads"] + ([] if SANITIZED else ["sqlite", "sqlite-cyc", "python", "cc1"])
TICKS_OFF = 2000

PROBES = """
    SELECT ip, tsc, ns, (SELECT group_concat(printf('0x%x', return_address), ' ')
        FROM stack(threads.id, value) WHERE return_address NOT NULL) AS returns
    FROM threads CROSS JOIN json_each('{indexes}') CROSS JOIN instructions
    WHERE tid = {tid} AND thread_id = threads.id AND insn_index = value"""

CALLS_BY_ADDRESS = """
    SELECT start + function_names.offset - mappings.offset AS address, name, calls,
        function_id IN (SELECT function_id FROM function_aliases) AS aliased
    FROM (SELECT function_id, sum(kind = 'call') AS calls FROM calls GROUP BY 1)
    JOIN function_names ON function_names.id = function_id JOIN mappings USING (module_id)
    WHERE function_names.offset - mappings.offset BETWEEN 0 AND end - start"""


def listing_hash(store, *arguments):
    with subprocess.Popen([TRACEDB, "insns", store, "--csv", *arguments],
                          stdout=subprocess.PIPE) as process:
        digest = hashlib.file_digest(process.stdout, "md5").hexdigest()
    assert process.returncode == 0
    return digest


class Workloads(unittest.TestCase):
    def each_workload(self):
        for name in WORKLOADS:
            yield name, workload_store(name), truth(workload(name))

    def test_counts_are_true_and_there_are_no_gaps(self):
        for name, store, true in self.each_workload():
            with self.subTest(name):
                threads = rows("threads", store)
                self.assertEqual({row["tid"]: row["instructions"] for row in threads},
                                 {row["tid"]: row["instructions"] for row in true["threads"]})
                info, = rows("info", store)
                self.assertEqual((info["errors"], info["fast_path_share"]), (0, 1))

    def test_probes_have_the_true_address_time_and_stack(self):
        for name, store, true in self.each_workload():
            for thread in true["threads"]:
                found = rows("sql", store, PROBES.format(
                    tid=thread["tid"], indexes=[probe["index"] for probe in thread["probes"]]))
                self.assertEqual(len(found), len(thread["probes"]))
                for row, probe in zip(found, thread["probes"]):
                    place = f"{name}, {thread['tid']}:{probe['index']}"
                    self.assertEqual((row["ip"], (row["returns"] or "").split()),
                                     (probe["ip"], probe["returns"]), place)
                    self.assertLessEqual(abs(row["tsc"] - probe["tsc"]), TICKS_OFF, place)
                    self.assertLessEqual(abs(row["ns"] - probe["ns"]), TICKS_OFF / 2.4, place)

    def test_functions_are_entered_as_often_as_they_are_called(self):
        """A callee takes over its PLT stub's frame, and the recorder counts no jump to a stub."""
        store, true = workload_store("small"), truth(workload("small"))
        found = {row["address"]: row for row in rows("sql", store, CALLS_BY_ADDRESS)}
        through_stubs = {row["name"].removesuffix("@plt") for row in found.values()
                         if row["name"].endswith("@plt")}
        direct = {address: count for address, count in true["called"].items()
                  if found[address]["name"] not in through_stubs}
        self.assertGreater(len(direct), 500)
        wrong = {found[address]["name"] for address, count in direct.items()
                 if found[address]["calls"] != count and not found[address]["aliased"]}
        self.assertEqual(wrong, set())

    def test_the_index_agrees_with_a_replay(self):
        for name in {"small", "threads", "python"}.intersection(WORKLOADS):
            with self.subTest(name):
                store = workload_store(name)
                thread = max(rows("threads", store), key=lambda row: row["instructions"])
                whole = ["--thread", thread["thread"], "--count", 10**6]
                indexed = rows("functions", store, *whole)
                self.assertEqual(sum(row["self_instructions"] for row in indexed),
                                 thread["instructions"])
                middle = thread["instructions"] // 2
                halves = rows("functions", store, *whole, "--to", middle)
                halves += rows("functions", store, *whole, "--from", middle + 1)
                for key in "entries", "self_instructions", "total_instructions":
                    self.assertEqual(sums(halves, key) ^ sums(indexed, key), set(), key)

    def test_each_run_on_a_cpu_that_a_cut_file_lacks_is_a_gap(self):
        whole = workload("small") / "perf.data"
        cut = scratch() / "perf.data"
        cut.write_bytes(whole.read_bytes()[:100000])  # within the first buffer
        store = index(cut)
        switches = [line.split() for line in perf_script(whole, "--no-itrace", "-F", "cpu",
                                                         "--show-switch-events")]
        cpus = [int(words[0].strip("[]")) for words in switches if words[-1] == "IN"]
        lost = sum(row["count"] for row in rows("errors", store))
        self.assertGreaterEqual(lost, len(cpus) - max(map(cpus.count, cpus)))

    # The next test lists the same instructions.
    @unittest.skipIf(SANITIZED, "left to the run without sanitizers")
    def test_the_addresses_are_perfs(self):
        expected = [int(line, 16) for line in
                    perf_script(workload("small") / "perf.data", "--itrace=i1i", "-F", "ip")]
        listing = tracedb("sql", workload_store("small"), "SELECT ip FROM instructions", "--csv")
        self.assertTrue([int(ip, 16) for ip in listing.stdout.split()[1:]] == expected)

    def test_libipt_gives_the_same_instructions_events_and_times(self):
        reference = index(workload("small") / "perf.data", "--decoder", "libipt")
        self.assertEqual(rows("info", reference)[0]["fast_path_share"], 0)
        part = ["--to", "500000"] if SANITIZED else []
        self.assertEqual(listing_hash(reference, *part),
                         listing_hash(workload_store("small"), *part))


def sums(functions, key):
    totals = collections.Counter()
    for row in functions:
        totals[row["module"], row["function"]] += row[key]
    return set((+totals).items())
