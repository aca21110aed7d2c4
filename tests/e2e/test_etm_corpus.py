"""Recordings from Arm hardware and models, against trc_pkt_lister and DS-5."""
import collections
import os
import re
import unittest

from etm_support import index_both_ways, lister_ranges, paths, stored, straight_runs
from support import corpus, fetched, index, rows, scratch, tracedb

# Instructions, and how often some events occur, in trc_pkt_lister 1.3.3.
SNAPSHOTS = {
    "juno_r1_1": (40246, {"missing_code": 8442}),
    "bugfix-exact-match": (7581461, {}),
    "a57_single_step": (1, {}),
    "a55-test-tpiu": (0, {"missing_code": 13, "bad_packet": 4}),
    "TC2": (26171, {}),
    "Snowball": (7545, {"trace_on": 324}),
    "tc2-ptm-rstk-t32": (192073, {}),
    "trace_cov_a15": (57, {}),
    "001-ack_test": (90654, {"interrupt": 196}),
    "tme_test": (83033, {"tx_begin": 49, "tx_commit": 31, "tx_abort": 18}),
    "src_addr": (12625, {}),
    "ts_marker": (1050, {"timestamp": 223}),
}
BEFORE_ETMV4 = {"TC2", "Snowball", "tc2-ptm-rstk-t32", "trace_cov_a15"}


def listed_ranges(folder):
    buffers = re.findall(r"^name=(\S+)", (folder / "trace.ini").read_text(), re.M)
    return [ranges for buffer in buffers for ranges in lister_ranges(folder, buffer).values()]


def stored_ranges(store):
    return [stored(store, row["thread"]) for row in rows("threads", store) if row["instructions"]]


def tally(store):
    counts = collections.Counter(row["event"] for row in rows("events", store))
    totals = rows("sql", store, "select kind, sum(count) as total from errors group by kind")
    return {**counts, **{row["kind"]: row["total"] for row in totals}}


class Snapshots(unittest.TestCase):
    def assert_same_runs(self, store, sources):
        self.assertTrue(sorted(map(straight_runs, stored_ranges(store)))
                        == sorted(map(straight_runs, sources)))

    def test_counts_and_ranges(self):
        for name, (count, expected) in SNAPSHOTS.items():
            folder = corpus(f"arm/{name}")
            with self.subTest(name):
                store = index_both_ways(folder)
                info, = rows("info", store)
                self.assertEqual((info["instructions"], info["fast_path_share"]),
                                 (count, name not in BEFORE_ETMV4))
                found = tally(store)
                self.assertEqual({kind: found.get(kind) for kind in expected}, expected)
                # The lister takes long over the largest.
                if count and (count < 10**6 or os.environ.get("TRACEDB_THOROUGH")):
                    self.assert_same_runs(store, listed_ranges(folder))

    def test_tc2_is_the_ds5_listing_without_its_placeholders(self):
        folder, listed, placeholders = corpus("arm/TC2"), [], 0
        for listing in sorted((folder / "ds5-dumps").iterdir()):
            lines = re.findall(r"^Instruction\t\d+\tS:(\S+)\t(\S+)", listing.read_text(), re.M)
            listed.append([int(ip, 16) for ip, opcode in lines if opcode != "0x?"])
            placeholders += len(lines) - len(listed[-1])
        self.assertTrue(sorted(paths(index(folder)).values()) == sorted(listed))
        self.assertEqual(placeholders, 44)

    def test_q_elements(self):
        folder = corpus("arm/q_elem")
        store = index_both_ways(folder)
        # Two exceptions return to an earlier address, and the lister walks on to the dump's end.
        self.assert_same_runs(store, [[found for found in ranges if found[1] != 0x301c0]
                                      for ranges in listed_ranges(folder)])
        # And once an atom follows a return with no address, which the lister drops.
        self.assertEqual((tally(store)["unknown_path"], tally(store)["mismatch"]), (9, 3))

    def test_returns_that_opencsd_does_not_know(self):
        folder = corpus("arm/pauth_lr")
        store = index_both_ways(folder)
        returns = {int(row["ip"], 16) for row in rows("sql", store, "select distinct ip from "
                                                      "instructions where class = 'return'")}

        def cut_at_return(first, end, _):
            end = min([end, *(ip + 4 for ip in returns if first <= ip < end)])
            return first, end, (end - first) // 4
        self.assert_same_runs(store, [[cut_at_return(*found) for found in ranges]
                                      for ranges in listed_ranges(folder)])
        self.assertEqual(rows("errors", store), [])

    def test_software_trace_only(self):
        done = tracedb("index", corpus("arm/stm_only"), "-o", scratch() / "store", status=1)
        self.assertIn("no instruction trace", done.stderr)


class Simpleperf(unittest.TestCase):
    def test_loop(self):
        code, root = fetched("etm_test_loop"), scratch()
        (root / "data/local/tmp").mkdir(parents=True)
        (root / "data/local/tmp/etm_test_loop").write_bytes(code.read_bytes())
        for name in "etm-loop.data", "etm-loop-raw.data":
            store = index(corpus(f"perf/{name}"), "--symfs", root)
            self.assertEqual([(row["name"], row["instructions"]) for row in rows("threads", store)],
                             [("etm_test_loop", 944)])

    def test_absent_code_and_data_are_gaps(self):
        for name, kind in ("etm-kernel", "missing_code"), ("etm-missing-aux", "lost_data"):
            store = index_both_ways(corpus(f"perf/{name}.data"))
            self.assertEqual(rows("info", store)[0]["instructions"], 0)
            self.assertIn(kind, tally(store))
