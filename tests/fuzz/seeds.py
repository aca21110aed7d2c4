"""Makes each fuzz target's first inputs, from the recorder and the unit tests.

usage: seeds.py BUILD FOLDER, which gets a folder for each target
"""
import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PT_FORMS = [["--lldb"], ["--lldb", "--per-thread"], ["--cyc", "--pipe"], ["--noretcomp", "-z"],
            ["--system-wide"], ["--snapshot", "64"]]
ETM_FORMS = [[], ["--unformatted", "--per-thread"], ["--header-version", "0", "--pipe"],
             ["--hardware-ids", "per-sink"]]
MAX_PACKED_FILE_BYTES = 2048
DEBUG_REQUESTS = [
    ("setBreakpoints", {"source": {"path": "/a/program.c"}, "breakpoints": [{"line": 19}]}),
    ("setBreakpoints", {"source": {"sourceReference": 1}, "lines": [8]}),
    ("setFunctionBreakpoints", {"breakpoints": [{"name": "step", "hitCondition": "%7"}]}),
    ("setInstructionBreakpoints",
     {"breakpoints": [{"instructionReference": "0x401000", "offset": 1, "hitCondition": ">=2"}]}),
    ("disassemble",
     {"memoryReference": "0x401000", "instructionOffset": -9, "instructionCount": 99}),
    ("evaluate", {"expression": "end-50", "context": "repl"}),
    ("evaluate", {"expression": "time", "context": "watch", "frameId": 1}),
    ("source", {"sourceReference": 1}), ("cancel", {"requestId": 5}),
    ("scopes", {"frameId": 1}), ("variables", {"variablesReference": 1}),
    ("restartFrame", {"frameId": 1}),
    *((command, {"threadId": 1, "granularity": "instruction", "singleThread": True})
      for command in ("next", "stepIn", "stepOut", "stepBack", "reverseContinue", "pause",
                      "threads", "exceptionInfo", "terminate"))]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")


def record(work, compiler, forms):
    """A folder with a recording in each form."""
    program = work / compiler / "tiny"
    program.parent.mkdir()
    run(compiler, "-O0", "-g", "-static", "-nostdlib", "-Wl,-z,noseparate-code", "-o", program,
        HERE.parent / "programs/tiny.c")
    folders = [program.parent / f"{compiler}-{number}" for number in range(len(forms))]
    for folder, options in zip(folders, forms):
        run(sys.executable, "-B", HERE.parent / "ptrec/ptrec", *options, "-o", folder, program)
    return folders


def pack(description):
    """Its folder as fuzz_descriptions.c reads one."""
    files = sorted((path for path in description.parent.iterdir() if path.is_file()),
                   key=lambda path: path != description)
    return b"".join(b"\n=== %s\n%s" % (path.name.encode(),
                                       path.read_bytes()[:MAX_PACKED_FILE_BYTES])
                    for path in files)


def write_store(build, recording, path):
    """With the checksums of fuzz_store.c, and small pages to keep it short."""
    run(build / "tracedb", "index", recording, "-o", path)
    with contextlib.closing(sqlite3.connect(path)) as store:
        store.create_function("unchecked", 1, lambda calls: calls[:-4] + bytes(4))
        store.executescript("""
            UPDATE chunks SET checksum = 0; UPDATE frames SET checksum = 0;
            UPDATE function_names SET checksum = 0;
            UPDATE slowest_calls SET calls = unchecked(calls);
            PRAGMA page_size = 512; VACUUM""")


def write_debug_sessions(folder):
    for number, request in enumerate(DEBUG_REQUESTS):
        session = [("initialize", {"linesStartAt1": True}),
                   ("launch", {"store": "a", "position": "99"}), ("configurationDone", {}),
                   ("stackTrace", {"threadId": 1, "levels": 9}), request, ("continue", {})]
        lines = [json.dumps({"seq": seq, "type": "request", "command": command,
                             "arguments": arguments})
                 for seq, (command, arguments) in enumerate(session, 1)]
        (folder / str(number)).write_text("\n".join(lines))
    (folder / "header").write_text(f"Content-Length: {len(lines[0])}\r\n\r\n{lines[0]}")


def main(build, seeds, work):
    for target in HERE.glob("fuzz_*.c"):
        (seeds / target.stem.removeprefix("fuzz_")).mkdir(parents=True, exist_ok=True)
    for test in "test_perf_trace", "test_perf_sideband":
        run(build / "tests" / test, env=os.environ | {"TRACEDB_FUZZ_SEEDS": str(seeds / "perf")})
    for number in range(64):
        for target in "pt", "etm":
            (seeds / target / str(number)).write_bytes(random.Random(number).randbytes(16 * number))
    write_debug_sessions(seeds / "debug")
    pt_folders = record(work, "gcc", PT_FORMS)
    etm_folders = record(work, "aarch64-linux-gnu-gcc", ETM_FORMS)
    for folder in pt_folders + etm_folders:
        shutil.copy(folder / "perf.data", seeds / "perf" / folder.name)
        for description in [*folder.glob("bundle/trace.json"), *folder.glob("*/snapshot.ini")]:
            (seeds / "descriptions" / folder.name).write_bytes(pack(description))
    cut = pt_folders[2] / "perf.data"  # for a store with a gap
    os.truncate(cut, cut.read_bytes().index(b"\2\x82" * 8) + 400)
    for folder in pt_folders[0], pt_folders[2], etm_folders[0]:
        write_store(build, folder / "perf.data", seeds / "store" / folder.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
