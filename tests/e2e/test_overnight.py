"""Stopping and resuming, partial stores, and what a run must leave alone."""
import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import unittest

from oracles import ARM, X86
from overnight_support import (PARTIAL, SMALL_PIECES, STORE, Job, OvernightTest, few_pieces,
                               real_job, scale, tiny_job)
from stores import contents
from support import TRACEDB, rows, scratch, tracedb


def interrupted(job, checkpoints=2):
    folder = scratch()
    assert job.kill_after(folder, checkpoints).returncode == -signal.SIGKILL
    return folder


def change_byte(path, offset):
    """Keeps the file's size and modification time."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class Resuming(OvernightTest):
    def check_resuming_at_every_piece(self, job):
        """Each run is killed after one more piece, so it ends only if none repeats the work."""
        pieces, folder, runs = sum(step.ends_checkpoint for step in job.steps()), scratch(), 0
        self.assertGreaterEqual(pieces, 8)
        while not (folder / STORE).exists():
            runs += 1
            self.assertLessEqual(runs, pieces)
            job.kill_after(folder, 1, f"-j{1 + runs % 3}")
        self.finish(job, folder)
        self.assertEqual(len(rows("threads", job.unbroken)), 3)
        self.assertGreaterEqual(len(rows("errors", job.unbroken)), 3)

    def test_threads_coroutines_and_gaps(self):
        self.check_resuming_at_every_piece(real_job(X86))

    def test_etm(self):
        self.check_resuming_at_every_piece(real_job(ARM))

    def test_signal_stops_at_a_checkpoint(self):
        job = tiny_job()
        first = next(step.number for step in job.steps() if step.ends_checkpoint)
        for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)):
            with self.subTest(number):
                folder = scratch()
                done = job.steer(folder, lambda step: step.number == first
                                 and send(step.process.pid, number))
                self.assertEqual(done.returncode, 1)
                self.assertIn("stopped at a checkpoint", done.stderr)
                self.assertIn("going on from the checkpoint", self.finish(job, folder))

    def test_signal_before_decoding_ends_the_run_at_once(self):
        def interrupt(step):
            os.killpg(step.process.pid, signal.SIGTERM)
            step.process.wait()
        folder = scratch()
        self.assertEqual(tiny_job().steer(folder, interrupt).returncode, -signal.SIGTERM)
        self.finish(tiny_job(), folder)


class Changes(OvernightTest):
    def setUp(self):
        self.job = few_pieces(scratch())
        self.binary = self.job.recording.parent / "server.so"

    def check_refusal(self, folder, cause, *options):
        before = contents(folder / PARTIAL)
        self.assertRegex(self.job.run(folder, *options, status=1), cause + ".*to start again")
        self.assertEqual(contents(folder / PARTIAL), before)

    def test_other_options(self):
        folder = interrupted(self.job)
        for options in (["--no-code"], ["--no-lines"], ["--decoder", "libipt"],
                        ["--switch-function", "lookup"], ["--symfs", "/"]):
            self.check_refusal(folder, "the options", *options)
        self.assertIn("going on", self.finish(self.job, folder))

    def test_force_resumes_the_same_job_and_restarts_another(self):
        self.assertIn("going on", self.finish(self.job, interrupted(self.job), "-f"))
        other = Job(self.job.recording, "--no-code")
        self.assertIn("again: the options", self.finish(other, interrupted(self.job), "-f"))

    def test_other_input_with_the_same_size_and_time(self):
        folder = interrupted(real_job(X86), 6)  # by then the input's hash is known
        self.job = real_job(X86)
        middle = self.job.recording.stat().st_size // 2
        change_byte(self.job.recording, middle)
        self.check_refusal(folder, "the input has changed")
        change_byte(self.job.recording, middle)
        self.job.recording.touch()
        self.assertIn("going on", self.finish(self.job, folder))

    def test_input_that_changes_during_the_run(self):
        folder = scratch()
        done = self.job.steer(folder, lambda step: step.ends_checkpoint
                              and os.utime(self.job.recording, (1, 1)))
        self.assertIn("changed while it was being indexed", done.stderr)
        self.assertFalse((folder / STORE).exists())

    def test_missing_or_stripped_binary(self):
        folder, code = interrupted(self.job), self.binary.read_bytes()
        self.binary.unlink()
        self.check_refusal(folder, "the binaries")
        self.binary.write_bytes(code)
        subprocess.run(["strip", self.binary], check=True)
        self.check_refusal(folder, "the binaries")
        self.binary.write_bytes(code)
        self.assertIn("going on", self.finish(self.job, folder))

    def test_renamed_function(self):
        folder, code = interrupted(self.job), self.binary.read_bytes()
        self.binary.write_bytes(code.replace(b"lookup", b"search"))
        self.check_refusal(folder, "symbols have changed")

    def test_binary_without_a_build_id(self):
        subprocess.run(["objcopy", "-R", ".note.gnu.build-id", self.binary], check=True)
        code = scale.server(scratch())
        code.path = self.binary
        scale.write(code, 1, [scale.Turn(0, scale.PID, scale.requests(code, 100))] * 40)
        folder = interrupted(self.job)
        self.binary.write_bytes(self.binary.read_bytes().replace(b"\x90" * 12, b"\xf8" * 12))
        self.check_refusal(folder, "the binaries")


class OtherFiles(OvernightTest):
    def test_second_run_is_refused(self):
        job, folder, refusals = tiny_job(), scratch(), []

        def compete(step):
            if step.ends_checkpoint and not refusals:
                refusals.append(job.run(folder, "--force", status=1))
        job.steer(folder, compete).check_returncode()
        self.assertIn("another tracedb is writing", refusals[0])
        self.assert_finished(job, folder)

    def test_file_that_appears_meanwhile_is_kept(self):
        job, folder = tiny_job(), scratch()
        done = job.steer(folder, lambda step: step.operation == "name"
                         and step.path.write_text("mine") and 0)
        self.assertIn("exists; replace it with --force", done.stderr)
        self.assertEqual((folder / STORE).read_text(), "mine")
        self.finish(job, folder, "--force")

    def test_file_with_the_partial_name_is_kept(self):
        text, database = scratch(), scratch()
        (text / PARTIAL).write_text("half a download")
        with contextlib.closing(sqlite3.connect(database / PARTIAL)) as connection:
            connection.execute("CREATE TABLE mine(x)")
        for folder in (text, database):
            before = (folder / PARTIAL).read_bytes()
            self.assertIn("tracedb did not write it", tiny_job().run(folder, "-f", status=1))
            self.assertEqual((folder / PARTIAL).read_bytes(), before)

    def test_input_with_the_name_of_a_work_file_is_kept(self):
        for name in (STORE, PARTIAL, PARTIAL + "-copy"):
            folder = scratch()
            shutil.copy(tiny_job().recording, folder / name)
            self.assertIn("is the input", Job(folder / name).run(folder, "-f", status=1))
            self.assertEqual((folder / name).read_bytes(), tiny_job().recording.read_bytes())

    def test_old_store_s_log_is_not_applied_to_the_new(self):
        folder, old = scratch(), interrupted(tiny_job())
        for suffix in ("", "-wal"):
            shutil.copy(old / (PARTIAL + suffix), folder / (STORE + suffix))
        self.finish(tiny_job(), folder, "--force")

    def test_finished_store_opens_in_a_read_only_folder(self):
        folder = scratch()
        tiny_job().run(folder)
        (folder / STORE).chmod(0o444)
        folder.chmod(0o555)
        self.addCleanup(folder.chmod, 0o755)
        # Root would ignore the permissions.
        plain_user = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override"]
        listing = subprocess.check_output([*plain_user, TRACEDB, "functions", folder / STORE],
                                          text=True, env=SMALL_PIECES)
        self.assertEqual(listing, tracedb("functions", tiny_job().unbroken).stdout)
        self.assertEqual(os.listdir(folder), [STORE])


class PartialStores(OvernightTest):
    @classmethod
    def setUpClass(cls):
        """Turns that are long enough to be chunks of their own."""
        cls.job = Job(scale.take_turns(scratch(), cpus=2, threads=3, turns=6, rounds=16000)[0])

    def check_prefix(self, folder):
        """Returns the number of instructions that the partial store has."""
        partial, final = folder / PARTIAL, self.job.unbroken
        self.assertIn("is not finished yet", tracedb("info", folder / STORE, status=1).stderr)
        self.assertIn("is partial", tracedb("threads", partial).stderr)
        (info,) = rows("info", partial)
        self.assertFalse(info["finished"])
        for thread in rows("threads", partial):
            if not thread["instructions"]:
                continue
            # A range to the very end would take in the events that follow it.
            last = f"{thread['thread']}:{thread['instructions'] - 2}"
            for command, *options in (
                    ["insns", "--to", last, "--reverse", "--count", 40],
                    ["find", "handle", "--to", last, "--reverse", "--count", 5],
                    ["calls", "lookup", "--to", last, "--count", 5],
                    ["functions", "--to", last], ["stack", last]):
                self.assertEqual(rows(command, partial, *options), rows(command, final, *options))
        return info["instructions"]

    def test_while_indexing(self):
        folder, counts = scratch(), []
        self.job.steer(folder, lambda step: step.ends_checkpoint and not (folder / STORE).exists()
                       and counts.append(self.check_prefix(folder))).check_returncode()
        self.assertEqual(counts, sorted(counts))
        self.assertGreaterEqual(len(set(counts)), 4)
        self.assert_finished(self.job, folder)

    def test_after_a_kill(self):
        folder = interrupted(self.job, 4)
        self.assertGreater(self.check_prefix(folder), 0)
        self.assertIn("going on", self.finish(self.job, folder))

    def test_slow_reader_keeps_its_view_and_holds_nothing_up(self):
        folder = interrupted(self.job, 3)
        expected = rows("sql", folder / PARTIAL, "SELECT sum(length(payload)) AS n FROM chunk_data")
        with contextlib.closing(sqlite3.connect(f"file:{folder / PARTIAL}?mode=ro",
                                                uri=True)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM meta").fetchall()
            self.job.steer(folder, lambda step: 0).check_returncode()
            (size,) = reader.execute("SELECT sum(length(payload)) FROM chunk_data").fetchone()
        self.assertEqual([{"n": size}], expected)
        self.assert_finished(self.job, folder)


if __name__ == "__main__":
    unittest.main()
