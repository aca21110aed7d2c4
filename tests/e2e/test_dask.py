"""tracedb.dask on a scheduler and two worker processes, against the command line."""
from python_support import records, start_python

import concurrent.futures
import contextlib
import functools
import os
import shutil
import subprocess
import time
import unittest
import warnings

import dask
import distributed
import psutil

import tracedb.dask
from manual import code_blocks
from sample import gap_sample, sample
from support import SANITIZED, compile_program, index, record, rows, scratch, truth, workload

WORKER = """
import asyncio, os, sys, distributed
os.environ.update(TRACEDB_PIECE_BYTES="16384", TRACEDB_CHECKPOINT_SECONDS="0")
async def main():
    async with distributed.Worker(sys.argv[1], host="127.0.0.1", nthreads=1, memory_limit=0,
                                  dashboard_address="127.0.0.1:0", local_directory=sys.argv[2],
                                  silence_logs=50) as worker:
        await worker.finished()
asyncio.run(main())
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return result


def expected(stores, question, *words):
    return [{"store": str(store), **row} for store in stores
            for row in rows(question, store, *words)]


def known(table):
    return [{key: value for key, value in row.items() if value is not None} for row in table]


@functools.cache
def folder():
    """Two stores of one program, with several threads."""
    stores = scratch()
    for name in "a", "b":
        shutil.copy(sample().store, stores / f"{name}.tracedb")
    return stores


@unittest.skipIf(SANITIZED, "left to the run without sanitizers")
class Case(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore", tracedb.Notice)
        self.stores = sorted(folder().iterdir())


class OneProcess(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(dask.config.set(scheduler="synchronous"))

    def test_ranges_give_exactly_the_rows_of_the_whole(self):
        gaps, threads = gap_sample().store, sample().store
        for store, question, *operands in ((threads, "calls", "work"), (threads, "find", "work"),
                                           (threads, "events"), (gaps, "calls", "main"),
                                           (gaps, "find", "main"), (gaps, "events")):
            order = [thread["thread"] for thread in rows("threads", store)]
            whole = sorted(expected([store], question, *operands),
                           key=lambda row: order.index(row["thread"]))
            # A cut falls just before a row's position, and then just after it.
            end = rows("threads", store)[0]["instructions"]
            place = max(row["index"] for row in whole
                        if row["thread"] == order[0] and row["index"] < end - 1)
            for size in place, place + 1:
                with self.subTest(question, operands=operands, size=size):
                    table = tracedb.dask.read(store, question, *operands,
                                              partition_instructions=size)
                    self.assertGreater(table.npartitions, 1)
                    self.assertEqual(known(records(table.compute())), known(whole))

    def test_ranges_of_a_slice_give_its_instructions(self):
        (addresses,) = gap_sample().addresses.values()
        piece = index(gap_sample().store, "--from", len(addresses) - 3000)
        table = tracedb.dask.read(piece, "insns", partition_instructions=1000)
        self.assertEqual(table.npartitions, 3)
        self.assertEqual(known(records(table.compute())), known(expected([piece], "insns")))

    def test_other_questions_get_a_partition_a_store(self):
        count = "SELECT function, count(*) AS n FROM calls_of('work') GROUP BY 1"
        for question, options, words in (
                ("calls", {"function": "work", "slowest": 3}, ["work", "--slowest=3"]),
                ("functions", {"inline": True}, ["--inline"]),
                ("latency", {"function": "work", "by": "caller"}, ["work", "--by=caller"]),
                ("info", {}, []), ("sql", {"query": count}, [count])):
            with self.subTest(question):
                table = tracedb.dask.read(folder(), question, partition_instructions=9, **options)
                frame = table.compute()
                self.assertEqual((table.npartitions, dict(table.dtypes)), (2, dict(frame.dtypes)))
                self.assertEqual(known(records(frame)),
                                 known(expected(self.stores, question, *words)))

    def test_a_store_without_the_function_is_only_mentioned(self):
        stores = [gap_sample().store, self.stores[0]]
        for question in "calls", "latency":
            with self.assertWarnsRegex(tracedb.Notice, f"left out {stores[0]}"):
                frame = tracedb.dask.read(stores, question, "work").compute()
            self.assertEqual(known(records(frame)), known(rows(question, *stores, "work")))
            self.assertRaises(tracedb.NotFoundError, tracedb.dask.read, stores, question, "wrok")

    def test_a_folder_holds_what_it_does_for_the_command_line(self):
        mixed = scratch()
        for name in "n10.tracedb", "n9.tracedb", "plain", ".hidden.tracedb", "n8.tracedb.partial":
            shutil.copy(gap_sample().store, mixed / name)
        (mixed / "log").write_text("no store")
        paths = [mixed, mixed / "plain"]
        self.assertEqual(list(tracedb.dask.read(paths, "info").compute().store),
                         [row["store"] for row in rows("info", *paths)])
        (mixed / "x.tracedb").write_text("no store")
        with self.assertRaisesRegex(tracedb.Error, "x.tracedb"):
            tracedb.dask.read(mixed, "errors").compute()
        with self.assertWarnsRegex(tracedb.Notice, "left out .*x.tracedb"):
            self.assertEqual(len(tracedb.dask.read(mixed, "errors", skip_errors=True).compute()), 3)
        self.assertRaisesRegex(tracedb.Error, "no store", tracedb.dask.read, scratch(), "info")

    def test_a_column_that_the_first_store_does_not_show(self):
        query = "SELECT CASE count(*) WHEN 1 THEN 1 ELSE 0.5 END AS x FROM threads"
        stores = [gap_sample().store, sample().store]
        with self.assertRaisesRegex(tracedb.Error, "x has values that are not Int64"):
            tracedb.dask.read(stores, "sql", query).compute()
        table = tracedb.dask.read(stores, "sql", query, dtypes={"x": "Float64"})
        self.assertEqual(list(table.compute().x), [1, 0.5])

    def test_the_documented_night(self):
        self.enterContext(contextlib.chdir(scratch()))
        for night, rounds in ("monday", 200), ("tuesday", 300):
            recording = record(compile_program("nightly.c", "-O1", f"-DROUNDS={rounds}"))
            os.makedirs(f"recordings/{night}")
            for host in "web1", "web2":
                shutil.copy(recording / "perf.data", f"recordings/{night}/{host}.data")
        names = {"print": lambda *values: None}
        blocks = code_blocks("python.md", "python")
        for heading in "A night's recordings", "A regression table":
            exec(blocks[heading], names)
        os.symlink(names["stores"][0], "app.tracedb")
        exec(blocks["One store"], names)
        self.assertEqual(len(names["calls"]), 10)
        self.assertEqual(names["stores"], [f"stores/tuesday/web{n}.tracedb" for n in (1, 2)])
        worst = names["table"].iloc[0]
        self.assertEqual((worst.name, worst["change"]), ("handle_request", 10 * 4 * 100))


class Cluster(Case):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(dask.config.set({"temporary-directory": str(scratch()),
                                               "distributed.worker.profile.enabled": False}))
        cluster = cls.enterClassContext(distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50))
        cls.client = cls.enterClassContext(distributed.Client(cluster))
        cls.workers = {}

    def setUp(self):
        super().setUp()
        self.background = self.enterContext(concurrent.futures.ThreadPoolExecutor(1))
        while len(self.workers) < 2:
            worker = start_python(WORKER, self.client.scheduler.address, scratch(), cwd=scratch(),
                                  stderr=subprocess.DEVNULL)
            self.addClassCleanup(worker.communicate)
            self.addClassCleanup(worker.kill)
            self.workers[worker.pid] = worker
        self.client.wait_for_workers(2, timeout=120)

    def kill(self, pid):
        worker = self.workers.pop(pid)
        worker.kill()
        worker.wait()

    def test_reading_survives_a_killed_worker(self):
        marks = scratch()

        def hold_the_first(frame):
            try:
                os.symlink(str(os.getpid()), marks / "held")
            except FileExistsError:
                return frame
            time.sleep(600)

        table = tracedb.dask.read(folder(), "calls", function="work", partition_instructions=800000)
        result = self.client.compute(table.map_partitions(hold_the_first, meta=table._meta))
        wait_for((marks / "held").is_symlink)
        self.kill(int(os.readlink(marks / "held")))
        self.assertGreater(table.npartitions, 2)
        self.assertCountEqual(map(repr, records(result.result(120))),
                              map(repr, expected(self.stores, "calls", "work")))
        with self.assertWarnsRegex(tracedb.Notice, "overlaps 1 gap") as caught:
            tracedb.dask.read(gap_sample().store, "functions").compute()
            wait_for(lambda: caught.warnings)

    def test_indexing_goes_on_where_a_worker_died(self):
        stores, recording = scratch(), workload("small")

        def has_checkpoint():
            with contextlib.suppress(tracedb.Error):
                return tracedb.open(stores / "small.tracedb.partial").info().one()["instructions"]

        def indexes_small(pid):
            with contextlib.suppress(psutil.NoSuchProcess):
                return any(f"--output={stores}/small.tracedb" in child.cmdline()
                           for child in psutil.Process(pid).children())

        junk = scratch() / "junk.data"
        junk.write_text("no recording")
        job = functools.partial(tracedb.dask.index, [junk, recording / "perf.data"], stores,
                                no_lines=True)
        with self.assertWarnsRegex(tracedb.Notice, "going on from the checkpoint"):
            result = self.background.submit(job, skip_errors=True)
            wait_for(has_checkpoint)
            self.kill(*filter(indexes_small, self.workers))
            (store,) = result.result(120)
        self.assertEqual(os.listdir(stores), ["small.tracedb"])
        self.assertEqual(rows("info", store)[0]["instructions"],
                         truth(recording)["threads"][0]["instructions"])
        self.assertEqual(rows("functions", store),
                         rows("functions", index(recording / "perf.data", "--no-lines")))

        made = os.stat(store)
        self.assertRaisesRegex(tracedb.Error, "1 of 2 recordings failed\n.*junk.data", job)
        self.assertEqual(os.stat(store).st_mtime_ns, made.st_mtime_ns)
        with self.assertRaisesRegex(tracedb.Error, "exists"):
            tracedb.dask.index({shutil.copy(recording / "perf.data", scratch()): "small.tracedb"},
                               stores)
