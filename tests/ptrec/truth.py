"""Writes truth.json."""
import collections
import json

from emulator import Run
from perf_records import nanoseconds


def write(run: Run) -> None:
    called: collections.Counter[str] = collections.Counter()
    for address, count in run.lines["called"]:
        called[hex(address)] += count
    probes = collections.defaultdict(list)
    for tid, index, ip, tsc, *returns in run.lines["probe"]:
        probes[tid].append({"index": index, "ip": hex(ip), "tsc": tsc, "ns": nanoseconds(tsc),
                            "returns": [hex(address) for address in returns]})
    threads = [{"tid": tid, "instructions": instructions, "calls": calls, "probes": probes[tid]}
               for tid, instructions, calls in reversed(run.lines["thread"])]
    maps = [{"start": hex(start), "end": hex(end), "offset": offset, "path": path}
            for start, end, offset, path in run.maps]
    truth = {"pid": run.pid, "threads": threads, "maps": maps, "called": called}
    for tid, signal, ip in run.lines["crash"]:
        truth["crash"] = {"tid": tid, "signal": signal, "ip": hex(ip) if ip else None}
    (run.folder / "truth.json").write_text(json.dumps(truth))
