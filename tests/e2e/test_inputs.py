"""What `tracedb index` makes of its input: messages, options, descriptions and public files."""
import copy
import functools
import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from support import (TESTS, TRACEDB, compile_program, corpus, fetched, index, instructions, record,
                     rows, scratch, tracedb, truth)

CPU = "--cpu", "6/143/8"


@functools.cache
def tiny():
    """A small static program, and its recording with a bundle of one trace for each thread."""
    program = compile_program("tiny.c", "-static", "-nostdlib", "-Wl,-z,noseparate-code")
    return program, record(program, options=["--lldb", "--per-thread", "--addresses"])


def true_addresses():
    data = next(tiny()[1].glob("thread*.addresses")).read_bytes()
    return list(memoryview(data).cast("Q"))


def addresses(store, *options):
    return [int(row["ip"], 16) for row in instructions(store, "--count", 10**6, *options)]


def counts(store):
    return {row["thread"]: row["instructions"] for row in rows("threads", store)
            if row["instructions"]}


def written(name, data):
    path = scratch() / name
    path.write_bytes(data)
    return path


class Input(unittest.TestCase):
    def assert_refused(self, arguments, *words, status=1):
        folder = scratch()
        message = tracedb("index", *arguments, "-o", folder / "store", status=status).stderr
        for word in words:
            self.assertIn(str(word), message)
        self.assertEqual(list(folder.iterdir()), [])


class Recognition(Input):
    def test_other_files_are_named(self):
        program, folder = tiny()
        perf_data = (folder / "perf.data").read_bytes()
        for data, words in ((b"", "empty"), (b"hello\n", "not a recording"),
                            (b"PERF", "cut short"), (perf_data[:50], "cut short"),
                            (b"2ELIFREP" + perf_data[8:], "byte-swapped"),
                            (gzip.compress(perf_data), "gzip"), (program.read_bytes(), "ELF"),
                            (b"".join(map(Path.read_bytes, folder.glob("cpu*.pt"))), "--raw-pt"),
                            ((folder / "truth.json").read_bytes(), "no LLDB trace description"),
                            ('{"type": "intel-pt"}'.encode("utf-16"), "UTF-16")):
            with self.subTest(words):
                path = written("input", data)
                self.assert_refused([path], path, words)

    def test_other_paths_are_named(self):
        folder = scratch()
        self.assert_refused([folder / "absent"], folder / "absent", "No such file")
        self.assert_refused([folder], folder, "not a recording")
        self.assert_refused([os.devnull], os.devnull, "not a regular file")
        for name in "a.json", "b.json":
            (folder / name).write_text("{}")
        self.assert_refused([folder], "a.json", "b.json")

    def test_the_name_does_not_matter(self):
        path = written("trace.json", (tiny()[1] / "perf.data").read_bytes())
        self.assertEqual(addresses(index(path)), true_addresses())

    def test_a_pipe_leaves_only_the_store(self):
        for name in "-", "/dev/stdin":
            store = scratch() / "store"
            with subprocess.Popen(["cat", tiny()[1] / "perf.data"], stdout=subprocess.PIPE) as cat:
                tracedb("index", name, "-o", store, stdin=cat.stdout)
            self.assertEqual(addresses(store), true_addresses())
            self.assertEqual(list(store.parent.iterdir()), [store])

    def test_ctrl_c_ends_only_the_recorder_of_a_pipe(self):
        data, store = (tiny()[1] / "perf.data").read_bytes(), scratch() / "store"
        with subprocess.Popen([TRACEDB, "index", "-", "-o", store], stdin=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as indexer:
            # More than a pipe holds, so the indexer is reading by the time that this returns.
            indexer.stdin.write(data + bytes(1 << 21))
            indexer.send_signal(signal.SIGINT)
        self.assertEqual(indexer.returncode, 0)
        self.assertEqual(addresses(store), true_addresses())

    def test_a_cut_file_gives_the_start_of_the_trace_and_a_gap(self):
        data = (tiny()[1] / "perf.data").read_bytes()
        path = written("perf.data", data[:data.index(b"\2\x82" * 8) + 300])
        store = scratch() / "store"
        self.assertIn(f"{path} is cut short", tracedb("index", path, "-o", store).stderr)
        found = addresses(store)
        self.assertGreater(len(found), 100)
        self.assertEqual(found, true_addresses()[:len(found)])
        self.assertEqual([(row["kind"], row["index"]) for row in rows("errors", store)],
                         [("truncated", len(found))])


class RawBuffers(Input):
    def setUp(self):
        self.program, self.folder = tiny()
        self.raw = "--raw-pt", next(self.folder.glob("bundle/*.intelpt_trace"))

    def test_code_from_elf_or_from_bytes(self):
        odd_name = written("a:1", self.program.read_bytes())
        for code in (("--elf", self.program), ("--elf", odd_name), ("--elf", f"{odd_name}:0x0"),
                     ("--bin", f"{odd_name}:0x100:65536:0x400100")):
            with self.subTest(code):
                self.assertEqual(addresses(index(*self.raw, *CPU, *code)), true_addresses())

    def test_clock_options(self):
        probe = truth(self.folder)["threads"][0]["probes"][-1]
        timing = "--mtc-period", 3, "--tsc-ctc-ratio", "200/2", "--nominal-ratio", 24
        for clock, ns in (((), None), (("--tsc-hz", 2_400_000_000), probe["tsc"] / 2.4),
                          (("--time-conv", f"31/894784853/{2**64 - 400 * 10**9}"), probe["ns"])):
            store = index(*self.raw, *CPU, "--elf", self.program, *timing, *clock)
            row, = instructions(store, "--from", probe["index"], "--count", 1)
            self.assertAlmostEqual(row["tsc"], probe["tsc"], delta=2000)
            self.assertAlmostEqual(row["ns"], ns, delta=1000)

    def test_bad_values_are_wrong_usage(self):
        for option, value in (("--cpu", "6/143"), ("--cpu", "6/300/1"), ("--cpu", "6/1/1/1"),
                              ("--mtc-period", "16"), ("--mtc-period", "3"),
                              ("--tsc-ctc-ratio", "200/0"), ("--nominal-ratio", "2.4"),
                              ("--tsc-hz", "2.4GHz"), ("--time-conv", "64/1/0"),
                              ("--elf", f"{self.program}:7f00"), ("--bin", f"{self.program}:0:1"),
                              ("--bin", f"{self.program}:0:2:0xffffffffffffffff")):
            with self.subTest(option=option, value=value):
                self.assert_refused([*self.raw, option, value], option, status=2)

    def test_bad_files_are_named(self):
        self.assert_refused([*self.raw, "--elf", "absent:0x10"], "absent", "No such file")
        self.assert_refused([*self.raw, "--elf", TESTS / "programs/tiny.c"], "not an ELF file")
        self.assert_refused([*self.raw, "--bin", f"{self.program}:9999999:1:0"], "past the end")
        self.assert_refused(["--raw-pt", self.folder / "perf.data"], "without --raw-pt")
        self.assert_refused(["--raw-pt", written("empty", b"")], "holds no trace")


def each_leaf(value, change_key, change_number):
    if isinstance(value, dict):
        return {change_key(key): each_leaf(item, change_key, change_number)
                for key, item in value.items()}
    if isinstance(value, list):
        return [each_leaf(item, change_key, change_number) for item in value]
    return change_number(value) if isinstance(value, int) else value


class Descriptions(Input):
    def setUp(self):
        self.folder = Path(shutil.copytree(tiny()[1] / "bundle", scratch() / "träce bündle"))
        self.path = self.folder / "trace.json"
        self.clean = json.loads(self.path.read_text())

    def test_as_people_save_them(self):
        text = json.dumps(self.clean, indent=2)
        early = {"trace": {"type": "intel-pt",
                           "pt_cpu": self.clean["cpuInfo"] | {"vendor": "intel"}},
                 **{key: self.clean[key] for key in ("processes", "tscPerfZeroConversion")}}
        zero = self.clean["tscPerfZeroConversion"]["timeZero"]
        variants = {
            "Windows": "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
            "comments": "// mine\n" + text.replace('"pid"', '/* the app */ "pid"') + "\n// end",
            "trailing commas": text.replace("\n  ]", ",\n  ]"),
            "letter case": json.dumps(each_leaf(self.clean, str.upper, int)),
            "decimal strings": json.dumps(each_leaf(self.clean, str, lambda number: f" {number}")),
            "hex strings": json.dumps(each_leaf(self.clean, str, hex)),
            "nulls": json.dumps(self.clean | {"cpus": None, "kernel": None}),
            "signed zero time": text.replace(str(zero), str(zero - 2**64)),
            "early keys": json.dumps(early).replace("iptTrace", "traceFile")}
        self.assertEqual(addresses(index(self.folder)), true_addresses())
        self.path = self.path.rename(self.folder / "Saved.JSON")
        expected = rows("insns", index(self.folder))
        for name, variant in variants.items():
            with self.subTest(name):
                self.path.write_bytes(variant.encode())
                self.assertEqual(rows("insns", index(self.path)), expected)

    def test_a_bad_value_is_named_by_its_key(self):
        module, thread = ("processes", 0, "modules", 0), ("processes", 0, "threads", 0)
        for *keys, value in (("type", "arm-etm"), ("cpuInfo", "family", None),
                             ("cpuInfo", "model", 256), ("processes", 7), ("processes", 0, 1),
                             ("processes", 0, "pid", -1), (*thread, "tid", "main"),
                             (*thread, "iptTrace", "absent"), (*thread, "iptTrace", "."),
                             (*module, "loadAddress", 2**64), (*module, "loadAddress", 1.5),
                             (*module, "loadAddress", 1e19), (*module, "uuid", "12-3G"),
                             (*module, "systemPath", 5), ("tscPerfZeroConversion", "timeMult", 0),
                             ("tscPerfZeroConversion", "timeShift", 64)):
            name = "".join(f"[{key}]" if key == 0 else f".{key}" for key in keys)[1:]
            with self.subTest(name, value=value):
                description = copy.deepcopy(self.clean)
                functools.reduce(lambda item, key: item[key], keys[:-1],
                                 description)[keys[-1]] = value
                self.path.write_text(json.dumps(description))
                self.assert_refused([self.folder], f"{self.path}: {name}: ")

    def test_bad_syntax_is_named_by_its_line(self):
        self.path.write_text('{"type": "intel-pt",\n"cpuInfo": {\n"family" 6}}')
        self.assert_refused([self.path], f"{self.path}: line 3: ")

    def test_a_module_of_another_build_is_not_used(self):
        self.clean["processes"][0]["modules"][0]["uuid"] = "AB" * 20
        self.path.write_text(json.dumps(self.clean))
        store = index(self.path)
        self.assertEqual(counts(store), {})
        self.assertEqual(rows("sql", store, "SELECT status FROM modules"),
                         [{"status": "wrong_build_id"}])

    def test_more_threads_than_the_limit_on_open_files(self):
        process = self.clean["processes"][0]
        process["threads"] = [process["threads"][0] | {"tid": tid} for tid in range(1, 301)]
        self.path.write_text(json.dumps(self.clean))
        store = scratch() / "store"
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        tracedb("index", self.path, "-o", store,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
        self.assertEqual(counts(store), {str(tid): len(true_addresses()) for tid in range(1, 301)})


class PublicRecordings(Input):
    """The expected values are those of perf, and of the projects that the files come from."""

    def test_kernel_and_user_trace_without_binaries(self):
        for name, tid in ("pt-kernel-user.data", 3174), ("pt-piped.data", 3587):
            with self.subTest(name):
                store = scratch() / "store"
                message = tracedb("index", corpus(f"perf/{name}"), "-o", store).stderr
                for binary in "[kernel.kallsyms]", "/usr/bin/coreutils", "/lib64/libc-2.23.so":
                    self.assertIn(binary, message)
                self.assertIn((tid, "echo"),
                              [(row["tid"], row["name"]) for row in rows("threads", store)])
                self.assertEqual(counts(store), {})
                self.assertIn("missing_code", {row["kind"] for row in rows("errors", store)})
                mapped = rows("sql", store, "SELECT path FROM mappings JOIN modules ON "
                              f"modules.id = module_id WHERE pid = {tid} ORDER BY mappings.id")
                self.assertEqual([row["path"] for row in mapped[:3]],
                                 ["/usr/bin/coreutils", "/lib64/ld-2.23.so", "[vdso]"])

    def test_lldb_thread_traces(self):
        folder = fetched("lldb/intelpt-trace")
        found = addresses(index(folder))
        self.assertEqual((len(found), found[0]), (21, 0x400511))
        self.assertEqual(counts(index(folder / "trace_2threads.json")),
                         {"3842849": 21, "3842850": 21})
        self.assertEqual({row["kind"] for row in
                          rows("errors", index(folder / "trace_bad_image.json"))}, {"missing_code"})

    def test_lldb_cpu_traces(self):
        folder = fetched("lldb/intelpt-multi-core-trace")
        found = counts(index(folder))
        self.assertEqual(found, {"3497496": 19521, "3497497": 61825})
        for name in "trace_missing_threads.json", "trace_with_string_numbers.json":
            self.assertEqual(counts(index(folder / name)), found)

    def test_lldb_kernel_traces(self):
        folder = fetched("lldb/intelpt-kernel-trace")
        self.assertEqual(counts(index(folder / "trace_with_loadAddress.json"))["cpu45"], 61825)
        query = "SELECT printf('%x', start) AS at FROM mappings"
        self.assertEqual(rows("sql", index(folder), query), [{"at": "ffffffff81000000"}])

    def test_bad_lldb_descriptions(self):
        for name, key in (("trace/trace_bad", "processes[0]"), ("trace/trace_bad2", "family"),
                          ("trace/trace_bad3", "processes[1].pid"), ("trace/trace_bad4", "family"),
                          ("trace/trace_bad5", "processes[1].pid"),
                          ("trace/trace_wrong_cpu", "family"),
                          ("kernel-trace/trace_kernel_with_process", "processes"),
                          ("kernel-trace/trace_kernel_wo_cpus", "cpus")):
            path = fetched(f"lldb/intelpt-{name}.json")
            self.assert_refused([path], path, f"{key}: ")
