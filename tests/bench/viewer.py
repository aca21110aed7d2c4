"""The viewer on a long trace: its first picture, its timeline and its memory."""
import random
import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, TRACEDB, medians, milliseconds, recording, run, store

sys.path.append(str(ROOT / "tests/e2e"))
from browser import Chromium  # noqa: E402
from viewer_support import Viewer  # noqa: E402

# What the page asks for a lane of 1,400 pixels.
LANE = {"axis": "time", "bins": 700, "depth": 200, "estimate-above": 16_000_000}
VIEWS = 200


def first_picture(browser: Chromium, path: Path) -> float:
    start = time.time()
    viewer = Viewer(path)
    browser.open(viewer.url)
    browser.wait_for("performance.getEntriesByName('first picture').length")
    painted = browser.value(
        "performance.timeOrigin + performance.getEntriesByName('first picture')[0].startTime")
    viewer.close()
    return painted / 1000 - start


def timeline_seconds(viewer: Viewer) -> Iterator[float]:
    info, = viewer.ask("info")["rows"]
    dice = random.Random(1)
    for _ in range(VIEWS):
        length = int(info["duration_ns"] ** dice.random())
        first = info["first_ns"] + dice.randint(0, info["duration_ns"] - length)
        start = time.perf_counter()
        answer = viewer.ask("timeline", LANE | {"from": f"{first}ns", "to": f"{first + length}ns"})
        yield time.perf_counter() - start
        if not any(row["kind"] == "call" for row in answer["rows"]):
            raise SystemExit(f"the timeline is empty at {first} ns")


def peak_megabytes(viewer: Viewer) -> float:
    """After the scans that the panes start for the whole trace."""
    busiest = viewer.ask("functions", {"sort": "entries", "count": 1})["rows"][0]["function"]
    for question, arguments in [("estimate", {}), ("timeline", {"bins": 700, "depth": 200}),
                                ("tree", {"merge": 1, "stubs": 1, "inverted": 1}),
                                ("latency", {"function": busiest}), ("explain", {"call": busiest})]:
        if "error" in (answer := viewer.ask(question, arguments)):
            raise SystemExit(answer["error"])
    status = Path(f"/proc/{viewer.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def viewing() -> Iterator[list[str]]:
    path = store(recording("sqlite", 10))
    replay = run(TRACEDB, "tree", path, "--merge").seconds
    browser = Chromium()
    browser.resize(1400, 900)
    picture, = medians(lambda: first_picture(browser, path))
    browser.close()
    yield ["The first picture", f"**{milliseconds(picture)}**", "1 s", f"{replay / picture:,.0f}"]

    viewer = Viewer(path)
    slow = statistics.quantiles(timeline_seconds(viewer), n=20)[-1]
    yield ["A timeline request, 95th percentile", f"**{milliseconds(slow)}**", "100 ms",
           f"{replay / slow:,.0f}"]
    yield ["The server's peak memory", f"**{peak_megabytes(viewer):.0f} MB**", "512 MB", ""]
    viewer.close()
