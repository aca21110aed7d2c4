"""Writes a run as the bundle that LLDB's `trace save` makes."""
import json
import shutil
import struct
from pathlib import Path

import perf_records as records
from emulator import Mapping, Run
from perf_file import build_id


def copy_module(mapping: Mapping, folder: Path) -> dict[str, str]:
    copy = Path("modules" + mapping.path)
    (folder / copy).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(mapping.path, folder / copy)
    module = {"systemPath": mapping.path, "file": str(copy),
              "loadAddress": hex(mapping.start - mapping.offset)}
    if digits := build_id(mapping.path):
        groups = (digits[a:b] for a, b in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32), (32, 40)))
        module["uuid"] = "-".join(groups).upper()
    return module


def switch_records(run: Run, cpu: int) -> bytes:
    return b"".join(
        records.record(15, struct.pack("<4iQ", 0, 0, run.pid, tid, records.nanoseconds(tsc)),
                       records.SWITCH_OUT * (word == "out"))
        for word, number, tid, tsc, _ in run.events if number == cpu and word in ("in", "out"))


def write(run: Run, per_thread: bool) -> None:
    folder = run.folder / "bundle"
    folder.mkdir(exist_ok=True)
    threads = [{"tid": tid} for tid, *_ in reversed(run.lines["thread"])]
    modules = [copy_module(mapping, folder) for mapping in run.maps if Path(mapping.path).is_file()]
    description = {
        "type": "intel-pt",
        "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 143, "stepping": 8},
        "processes": [{"pid": run.pid, "triple": "x86_64-unknown-linux-gnu", "threads": threads,
                       "modules": modules}],
        "tscPerfZeroConversion": {"timeMult": records.TIME_MULT, "timeShift": records.TIME_SHIFT,
                                  "timeZero": records.TIME_ZERO}}
    if per_thread:
        for thread in threads:
            thread["iptTrace"] = f"thread{thread['tid']}.intelpt_trace"
            (folder / thread["iptTrace"]).write_bytes(b"".join(
                run.trace(first.cpu, first.offset, last.offset)
                for first, last, _ in run.slices() if first.tid == thread["tid"]))
    else:
        description["cpus"] = [{"id": cpu, "iptTrace": f"cpu{cpu}.intelpt_trace",
                                "contextSwitchTrace": f"cpu{cpu}.perf_context_switch_trace"}
                               for cpu in range(run.cpus)]
        for cpu in description["cpus"]:
            shutil.copy(run.folder / f"cpu{cpu['id']}.pt", folder / cpu["iptTrace"])
            (folder / cpu["contextSwitchTrace"]).write_bytes(switch_records(run, cpu["id"]))
    (folder / "trace.json").write_text(json.dumps(description, indent=2))
