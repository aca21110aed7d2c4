"""Makes each fuzz target's first inputs, from the recorder and the unit tests.

usage: seeds.py BUILD FOLDER, which gets a folder for each target, and `samples` with small stores
"""
import contextlib
import json
import lzma
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "programs"
QUESTIONS = HERE.parent.parent / "query/questions/list.h"
ARM_GCC = "aarch64-linux-gnu-gcc"
PT_FORMS = [["--lldb"], ["--lldb", "--per-thread"], ["--cyc", "--pipe"], ["--noretcomp", "-z"],
            ["--system-wide"], ["--snapshot", "64"]]
ETM_FORMS = [[], ["--unformatted", "--per-thread"], ["--header-version", "0", "--pipe"],
             ["--hardware-ids", "per-sink"]]
MAX_PACKED_FILE_BYTES = 2048
DEBUG_REQUESTS = [
    ("setBreakpoints", {"source": {"path": "/a/every_table.c"}, "breakpoints": [{"line": 46}]}),
    ("setBreakpoints", {"source": {"sourceReference": 1}, "lines": [29]}),
    ("setFunctionBreakpoints", {"breakpoints": [{"name": "even", "hitCondition": "%7"}]}),
    ("setFunctionBreakpoints", {"breakpoints": [{"name": "step"}]}),
    ("setExceptionBreakpoints", {"filters": []}),
    ("setInstructionBreakpoints",
     {"breakpoints": [{"instructionReference": "0x400160", "offset": 1, "hitCondition": ">=2"}]}),
    ("disassemble",
     {"memoryReference": "0x400160", "instructionOffset": -9, "instructionCount": 99}),
    ("evaluate", {"expression": "end-50", "context": "repl"}),
    ("evaluate", {"expression": "time", "context": "watch", "frameId": 1}),
    ("source", {"sourceReference": 1}), ("cancel", {"requestId": 5}),
    ("scopes", {"frameId": 1}), ("variables", {"variablesReference": 1}),
    ("restartFrame", {"frameId": 1}),
    *((command, {"threadId": 1, "granularity": "instruction", "singleThread": True})
      for command in ("next", "stepIn", "stepOut", "stepBack", "reverseContinue", "pause",
                      "threads", "exceptionInfo", "terminate"))]
# For the viewer, by what help calls a value.
VALUES = {"N": ["3"], "ID": ["1"], "TIME": ["1.5ns"], "PERCENT": ["2.5%"], "THREAD": ["TID"],
          "FUNCTION": ["collatz", "every_table!even", "step"], "NAME": ["every_table"],
          "TARGET": ["every_table.c:46", "0x400160", "odd+0x2"], "TEXT": ["a remark"],
          "POSITION": ["TID:90", "TID:end-20", "+200ns", "16.666668700s", "1000000005000tsc"],
          "QUERY": ["SELECT * FROM calls WHERE function = 'odd' AND insn_index > 90",
                    "SELECT * FROM stack(1, 90), latency('odd') LIMIT 3",
                    "SELECT * FROM events WHERE ns > 9 ORDER BY insn_index DESC LIMIT 3",
                    "SELECT * FROM instructions WHERE thread_id = 2 AND insn_index < 9"]}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def compile_program(work, compiler, name, level):
    program = work / (compiler + level) / name
    program.parent.mkdir(exist_ok=True)
    run(compiler, level, "-g", "-static", "-nostdlib", "-fno-pie", "-Wl,-z,noseparate-code",
        "-o", program, PROGRAMS / f"{name}.c")
    return program


def record(program, forms):
    """A folder with a recording in each form."""
    folders = [program.parent / f"{program.parent.name}-{number}" for number in range(len(forms))]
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


def first_thread(path):
    with contextlib.closing(sqlite3.connect(path)) as store:
        return store.execute("SELECT thread FROM threads ORDER BY id").fetchone()[0]


def write_samples(tracedb, work, folder):
    """Stores with every kind of row, a gap, Arm code, a slice, and format 1."""
    program = compile_program(work, "gcc", "every_table", "-O1")
    address = {name: f"0x{value}"
               for value, _, name in map(str.split, run("nm", program).splitlines())}
    recordings = record(program, [
        ["--cyc", "--delay", "preempt", "--delay-at", address["odd"], 2, 9000],
        ["--gap", address["run_task"], address["pause_task"], "--overflow"]])
    recordings += record(compile_program(work, ARM_GCC, "tiny", "-O2"), [[]])
    many_rows = os.environ | {"TRACEDB_PIECE_BYTES": "1", "TRACEDB_SUMMARY_INSTRUCTIONS": "100"}
    folder.mkdir()
    for number, recording in enumerate(recordings):
        run(tracedb, "index", recording / "perf.data", "--embed-source", PROGRAMS,
            "-o", folder / str(number), env=many_rows)
    thread = first_thread(folder / "0")
    run(tracedb, "note", folder / "0", "--author", "somebody", f"{thread}:40", "a note")
    run(tracedb, "index", folder / "0", "--from", f"{thread}:30", "--to", f"{thread}:end-30",
        "-o", folder / "3")
    release1 = HERE.parent / "stores/release1/gaps.tracedb.xz"
    (folder / "4").write_bytes(lzma.decompress(release1.read_bytes()))
    for path in folder.iterdir():  # each input writes a whole store
        with contextlib.closing(sqlite3.connect(path)) as store:
            store.executescript("PRAGMA page_size = 512; VACUUM")


def write_view_requests(tracedb, thread, folder):
    """Each question with each of its options, as its help gives them."""
    for question in [*re.findall(r"(?m)^QUESTION\((\w+)", QUESTIONS.read_text()), "sql", "note"]:
        usage, _, text = run(tracedb, question, "--help").partition("\n")
        operands = {operand.lower(): VALUES[operand][0]
                    for operand in re.findall(r"[ \[]([A-Z]+)", usage) if operand in VALUES}
        if "POSITION|FUNCTION" in usage:
            operands = {"call": "collatz"}
        options = [("max-rows", "9")]
        options += [("query", query) for query in VALUES["QUERY"] if question == "sql"]
        for name, kind in re.findall(r"(?m)^  (?:-\w,|   ) --([\w-]+)(?: (\S+))?", text):
            options += [(name, value) for value in VALUES.get(kind, kind.split("|"))]
        for number, option in enumerate(options):
            arguments = dict([("max-rows", "9"), *operands.items(), option])
            request = "\n".join([question, *map("=".join, arguments.items())])
            (folder / f"{question}-{number}").write_text(request.replace("TID", thread))


def write_debug_sessions(thread, folder):
    for number, request in enumerate(DEBUG_REQUESTS):
        session = [("initialize", {"linesStartAt1": True}),
                   ("launch", {"store": "a", "position": f"{thread}:99"}),
                   ("configurationDone", {}), ("stackTrace", {"threadId": 1, "levels": 9}),
                   request, ("continue", {})]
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
            (seeds / target / str(number)).write_bytes(random.Random(number).randbytes(5 * number))
        (seeds / "store" / str(number)).write_bytes(
            bytes([0, number]) + random.Random(number).randbytes(30))
    pt_folders = record(compile_program(work, "gcc", "tiny", "-O0"), PT_FORMS)
    etm_folders = record(compile_program(work, ARM_GCC, "tiny", "-O0"), ETM_FORMS)
    for folder in pt_folders + etm_folders:
        shutil.copy(folder / "perf.data", seeds / "perf" / folder.name)
        for description in [*folder.glob("bundle/trace.json"), *folder.glob("*/snapshot.ini")]:
            (seeds / "descriptions" / folder.name).write_bytes(pack(description))
    write_samples(build / "tracedb", work, seeds / "samples")
    thread = first_thread(seeds / "samples/0")
    write_debug_sessions(thread, seeds / "debug")
    write_view_requests(build / "tracedb", thread, seeds / "view")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
