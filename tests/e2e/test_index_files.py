"""What `index` does to the user's files, and what it says of options that have no effect."""
import os
import resource
import shutil
import socket
import stat
import subprocess
import time
import unittest
import urllib.request

from support import TESTS, compile_program, index, record, rows, scratch, tracedb

FLAGS = "-O0", "-g", "-static", "-Wl,--build-id"
CALLS = 100


def build(folder, rounds=CALLS):
    program = compile_program("add.c", *FLAGS, f"-DROUNDS={rounds}")
    return shutil.move(program, folder / "app")


def calls_of_add(store):
    return rows("sql", store, "SELECT count(*) n FROM calls WHERE function = 'add'")[0]["n"]


def notes(store):
    return [(row["index"], row["text"]) for row in rows("note", store)]


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.program = build(scratch())
        cls.recording = record(cls.program) / "perf.data"
        cls.other_program = build(scratch(), 7)
        cls.other = record(cls.other_program) / "perf.data"

    def setUp(self):
        self.folder = scratch()
        self.store = self.folder / "app.tracedb"

    def index(self, *arguments, **options):
        return tracedb("index", *arguments, "-f", "-o", self.store, **options).stderr


class Force(Case):
    def test_a_recording_is_never_replaced(self):
        description = self.folder / "trace.json"
        description.write_text('{"type": "intel-pt"}')
        for file in self.other, self.other.with_name("cpu0.pt"), self.program, description:
            with self.subTest(file.name):
                shutil.copy(file, self.store)
                self.assertIn("not a store", self.index(self.recording, status=1))
                self.assertEqual(self.store.read_bytes(), file.read_bytes())

    def test_an_empty_file_is(self):
        self.store.touch()
        self.index(self.recording)
        self.assertEqual(calls_of_add(self.store), CALLS)

    def test_notes_stay_with_their_recording(self):
        self.index(self.recording)
        tracedb("note", self.store, 500, "look here")
        self.index(self.recording, "--no-lines")
        copy = index(self.store, "--no-code")
        self.index(copy)
        self.assertEqual(notes(self.store), [(500, "look here")])
        self.assertEqual(os.listdir(self.folder), [self.store.name])

    def test_notes_on_another_recording_keep_their_store(self):
        for name in "with-notes", "with-notes-2":
            self.index(self.other)
            tracedb("note", self.store, 500, name)
            self.assertIn(name, self.index(self.recording))
            self.assertEqual((notes(self.store), notes(f"{self.store}.{name}")),
                             ([], [(500, name)]))

    def test_the_mode_stays(self):
        for mode in 0o600, 0o444, 0o664:
            self.index(self.recording)
            self.store.chmod(mode)
            self.index(self.recording, umask=0o022)
            self.assertEqual(stat.S_IMODE(self.store.stat().st_mode), mode)

    def test_a_link_stays(self):
        (self.folder / "disk").mkdir()
        self.store.symlink_to("disk/real")
        for recording, calls in (self.other, 7), (self.recording, CALLS):
            self.index(recording)
            self.assertTrue(self.store.is_symlink())
            self.assertEqual(calls_of_add(self.folder / "disk/real"), calls)


class Warnings(Case):
    def test_each_option_without_effect_is_named(self):
        for option, value in (("--symfs", "tpyo"), ("--debug-dir", "tpyo"),
                              ("--build-id-cache", self.program), ("--debug-dir", scratch()),
                              ("--switch-function", "fibre_swop"), ("--decoder", "opencsd"),
                              ("--elf", self.other_program)):
            with self.subTest(option, value=value):
                self.assertRegex(self.index(self.recording, option, value),
                                 f"{option} {value} ha[sd] no effect")

    def test_options_with_effect_are_not(self):
        shutil.copy(self.program, self.folder)
        self.assertNotIn("effect", self.index(self.recording, "--symfs", self.folder,
                                              "--switch-function", "__libc_setup_*"))

    def test_a_dump_over_an_elf_file_keeps_its_names(self):
        raw = max(record(self.program, options=["--per-thread"]).glob("*.pt"), key=os.path.getsize)
        headers = subprocess.check_output(["objdump", "-hw", self.program], text=True)
        size, at = next(line.split()[2:4] for line in headers.splitlines() if " .text " in line)
        dump = self.folder / "dump"
        subprocess.run(["objcopy", "-Obinary", "-j.text", self.program, dump], check=True)
        said = self.index("--raw-pt", raw, "--elf", self.program,
                          "--bin", f"{dump}:0:0x{size}:0x{at}")
        self.assertEqual(calls_of_add(self.store), CALLS)
        self.assertNotIn("effect", said)


class Limits(Case):
    def test_a_file_size_limit_is_an_ordinary_failure(self):
        store = index(self.recording)
        for command in (["export", store, "--format", "chrome"], ["report", store],
                        ["index", store]):
            with self.subTest(command[0]):
                tracedb(*command, "-o", self.store, status=1, preexec_fn=lambda: resource.setrlimit(
                    resource.RLIMIT_FSIZE, (4096, 4096)))
                self.assertEqual(os.listdir(self.folder), [])

    def test_a_half_copied_store_is_called_that(self):
        whole = (TESTS / "stores/format1.tracedb").read_bytes()
        for size in 100, len(whole) // 2, len(whole) - 4096:
            self.store.write_bytes(whole[:size])
            self.assertIn("cut short", tracedb("info", self.store, status=1).stderr)


class Symbols(Case):
    def stripped(self, *flags):
        """A recording of the program without its symbols."""
        subprocess.run(["strip", *flags, "-o", self.folder / "app", self.program], check=True)
        return record(self.folder / "app") / "perf.data"

    def test_a_module_without_names_is_pointed_out(self):
        said = self.index(self.stripped())
        for text in said, tracedb("calls", self.store, "add", status=1).stderr:
            self.assertIn(str(self.folder / "app"), text)
            self.assertIn("--debug-dir", text)

    def test_elf_adds_symbols_to_a_store(self):
        debug = self.folder / "kept"
        subprocess.run(["objcopy", "--only-keep-debug", self.program, debug], check=True)
        with_id, without_id = index(self.stripped()), index(self.stripped("-R.note.gnu.build-id"))
        for store, file in (with_id, self.program), (with_id, debug), (without_id, self.program):
            with self.subTest(file=file):
                self.assertRegex(self.index(store, "--elf", file), f"added.*\n.*from {file}")
                self.assertEqual(calls_of_add(self.store), CALLS)

    def test_a_debug_file_of_another_build_is_refused(self):
        symbols = scratch()
        subprocess.run(["objcopy", "--only-keep-debug", self.other_program, symbols / "app.debug"],
                       check=True)
        said = self.index(index(self.stripped()), "--debug-dir", symbols)
        self.assertIn("no names or lines were added", said)
        self.assertIn("app.debug is of another build", said)

    def start_server(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = subprocess.Popen(["debuginfod", "-p", str(port), "-d", ":memory:", "-F", folder],
                                  stderr=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]})
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        url = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(600):
            try:
                if b'found_executable_total{source="files"} 1' in direct.open(
                        url + "/metrics").read():
                    return url
            except OSError:
                pass
            time.sleep(.1)
        self.fail("debuginfod has not found the file")

    def test_debuginfod(self):
        recording, cache = self.stripped(), self.folder / "fetched"
        env = os.environ | {"DEBUGINFOD_URLS": self.start_server(self.program.parent),
                            "DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "127.0.0.1"}
        self.index(recording, env=env)
        stripped = shutil.copy(self.store, self.folder / "stripped")
        self.assertEqual((calls_of_add(self.store), cache.exists()), (0, False))
        self.index(recording, "--debuginfod", env=env)
        self.assertEqual(calls_of_add(self.store), CALLS)
        (self.folder / "app").unlink()
        for source in recording, stripped:
            self.index(source, "--debuginfod", env=env)
            self.assertEqual(calls_of_add(self.store), CALLS)
        self.assertIn("names no server",
                      self.index(stripped, "--debuginfod", env=env | {"DEBUGINFOD_URLS": ""}))
