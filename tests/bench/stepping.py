"""The benchmark of `tracedb debug`: the time from a request until it has stopped."""
import json
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import TRACEDB, medians, milliseconds, recording, run, store, true_instructions

Message = dict[str, Any]
SAMPLES = 20


class Session:
    def __init__(self, path: Path, position: object) -> None:
        self.process = subprocess.Popen([TRACEDB, "debug"], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE)
        self.ask("initialize")
        self.ask("launch", store=str(path), position=str(position))
        self.ask("configurationDone", until="stopped")

    def ask(self, command: str, until: str = "", **arguments: object) -> Message:
        """The body of the response, or of the event `until`."""
        assert self.process.stdin and self.process.stdout
        text = json.dumps({"seq": 1, "type": "request", "command": command, "arguments": arguments})
        self.process.stdin.write(f"Content-Length: {len(text)}\r\n\r\n{text}".encode())
        self.process.stdin.flush()
        while True:
            size = int(self.process.stdout.readline().split()[1])
            message = json.loads(self.process.stdout.read(2 + size))
            if message.get("success") is False:
                raise SystemExit(f"{command} failed: {message['message']}")
            if message.get("event", "") == until:
                return message["body"]

    def seconds(self, command: str, reason: str) -> float:
        """With the stack, which an editor needs to show the stop. It ends the session."""
        start = time.perf_counter()
        stop = self.ask(command, until="stopped")
        self.ask("stackTrace", threadId=stop["threadId"])
        seconds = time.perf_counter() - start
        self.process.communicate()
        if reason not in stop["reason"]:
            raise SystemExit(f"{command} stopped for {stop}")
        return seconds


def sql(path: Path, query: str) -> list[Message]:
    return run(TRACEDB, "sql", path, "--json", query).rows()


def step(path: Path, position: int, command: str) -> float:
    return Session(path, position).seconds(command, "step")


def reach(path: Path, breakpoint: Message, backward: bool) -> float:
    session = Session(path, "end" if backward else "start")
    kind = "Function" if "name" in breakpoint else "Instruction"
    session.ask(f"set{kind}Breakpoints", breakpoints=[breakpoint])
    return session.seconds("reverseContinue" if backward else "continue", "breakpoint")


def hit_samples(path: Path, instructions: int,
                dice: random.Random) -> Iterator[tuple[str, Message]]:
    """Breakpoints whose hit is in the middle half of the trace, and so far from either end."""
    first, last = instructions // 4, 3 * instructions // 4

    def runs(question: str, *span: object) -> dict[Any, int]:
        if question == "functions":
            return {row["function"]: row["entries"]
                    for row in run(TRACEDB, question, path, "--count", 10**6, "--json",
                                   *span).rows()}
        return {row["offset"]: row["count"]
                for row in run(TRACEDB, question, path, "sqlite3VdbeExec", "--json", *span).rows()}

    sample, = run(TRACEDB, "find", path, "sqlite3VdbeExec", "--count", 1, "--json").rows()
    bias = int(sample["ip"], 16) - int(min(runs("annotate"), key=lambda at: int(at, 16)), 16)
    for question, kind in ("functions", "function"), ("annotate", "instruction of the interpreter"):
        before, until, whole = runs(question, "--to", first), runs(question, "--to",
                                                                   last), runs(question)
        inside = [key for key in whole if until.get(key, 0) > before.get(key, 0)]
        only = [key for key in inside if not before.get(key) and until[key] == whole[key]]
        for keys, counted in (only, False), (inside, True):
            for key in dice.sample(keys, min(SAMPLES, len(keys))):
                breakpoint = ({"name": key} if question == "functions"
                              else {"instructionReference": hex(int(key, 16) + bias)})
                if counted:
                    breakpoint["hitCondition"] = str(dice.randint(before.get(key, 0) + 1,
                                                                  until[key]))
                yield f"To a far {kind}" + ", by hit count" * counted, breakpoint


def stepping() -> Iterator[list[str]]:
    data = recording("sqlite", 10)
    path, times = store(data), dict[str, list[list[float]]]()
    longest = sql(path, "SELECT * FROM calls WHERE complete AND kind = 'call' "
                  f"ORDER BY instructions DESC LIMIT {SAMPLES}")
    times["Over one of the longest calls"] = [
        medians(lambda: step(path, call["insn_index"] - 1, "next"),
                lambda: step(path, call["end_index"] + 1, "stepBack"), rounds=3)
        for call in longest]
    for name, breakpoint in hit_samples(path, true_instructions(data), random.Random(1)):
        times.setdefault(name, []).append(medians(lambda: reach(path, breakpoint, False),
                                                  lambda: reach(path, breakpoint, True), rounds=3))
    perf = run("perf", "script", "-f", "-i", recording("sqlite"), "--itrace=e").seconds
    for name, samples in times.items():
        forward, backward = map(sorted, zip(*samples))
        slowest = max(forward[-1], backward[-1])
        yield [name, milliseconds(forward[len(forward) // 2]),
               milliseconds(backward[len(backward) // 2]),
               f"**{milliseconds(slowest)}**", "100 ms", f"{perf / slowest:,.0f}"]
