"""Sessions of `tracedb debug`: through VS Code's test client, and as raw bytes."""
import atexit
import functools
import io
import json
import re
import subprocess

from support import SCRATCH, TESTS, TRACEDB


@functools.cache
def client():
    process = subprocess.Popen(["node", TESTS / "web/debug_client.mjs"], text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(process.communicate)
    return process


class Refused(Exception):
    pass


class Editor:
    """A new one ends the session before."""

    def __init__(self, cwd=SCRATCH):
        self.events, self.stop = [], None
        self.opening = {"start": str(TRACEDB), "cwd": str(cwd)}

    def ask(self, command, until=None, **arguments):
        order = self.opening | {"command": command, "arguments": arguments, "until": until}
        self.opening = {}
        print(json.dumps(order, default=str), file=client().stdin, flush=True)
        answer = json.loads(client().stdout.readline())
        self.events += answer["events"]
        for event in answer["events"]:
            self.stop = event["body"] if event["event"] == "stopped" else self.stop
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["body"]

    def bodies(self, name):
        return [event["body"] for event in self.events if event["event"] == name]

    def move(self, command, **arguments):
        """Returns the index that it stops at."""
        self.ask(command, "stopped", **{"threadId": self.stop["threadId"]} | arguments)
        return self.index()

    def go(self, position):
        self.ask("evaluate", "stopped", expression=str(position), context="repl")
        return self.index()

    def stack(self, thread=None, **arguments):
        return self.ask("stackTrace", threadId=thread or self.stop["threadId"],
                        **arguments)["stackFrames"]

    def lines(self):
        """(function, line) of each frame up to main."""
        frames = [(frame["name"], frame["line"]) for frame in self.stack()]
        return frames[:[name for name, _ in frames].index("main") + 1]

    def variables(self, thread=None, depth=0):
        scope, = self.ask("scopes", frameId=self.stack(thread)[depth]["id"])["scopes"]
        found = self.ask("variables", variablesReference=scope["variablesReference"])["variables"]
        return {variable["name"]: variable["value"] for variable in found}

    def place(self, thread=None):
        position = self.variables(thread)["position"]
        return tuple(int(part) if part.isdigit() else part for part in position.split(":"))

    def index(self):
        return self.place()[1]

    def break_at(self, path, *lines, **more):
        return self.ask("setBreakpoints", source={"path": path},
                        breakpoints=[{"line": line} | more for line in lines])["breakpoints"]

    def break_in(self, *names, **more):
        return self.ask("setFunctionBreakpoints",
                        breakpoints=[{"name": name} | more for name in names])["breakpoints"]

    def break_on(self, *addresses, **more):
        return self.ask("setInstructionBreakpoints", breakpoints=[
            {"instructionReference": hex(ip)} | more for ip in addresses])["breakpoints"]

    def hits(self, command, most=1000, **arguments):
        """The places of the stops at breakpoints, until a stop for another reason."""
        places = []
        while len(places) < most:
            self.ask(command, "stopped", **{"threadId": self.stop["threadId"]} | arguments)
            if "breakpoint" not in self.stop["reason"]:
                break
            places.append(self.place())
        return places


def launch(store, position="start", cwd=SCRATCH, initialize=(), **arguments):
    editor = Editor(cwd)
    editor.ask("initialize", adapterID="tracedb", **dict(initialize))
    editor.ask("launch", store=store, position=str(position), **arguments)
    editor.ask("configurationDone", "stopped")
    return editor


def framed(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def requests(*items, first=1):
    """Each is a command and its arguments."""
    return b"".join(framed(json.dumps({"seq": seq, "type": "request", "command": command,
                                       "arguments": arguments}, default=str).encode())
                    for seq, (command, arguments) in enumerate(items, first))


def read_messages(stream):
    while header := stream.readline():
        size = int(re.fullmatch(rb"Content-Length: (\d+)\r\n\r\n", header + stream.readline())[1])
        yield json.loads(stream.read(size).decode())


def exchange(data, *arguments, status=0, until_stopped=b""):
    """Sends `data` at once, and returns the messages that follow and the standard error."""
    with subprocess.Popen([TRACEDB, "debug", *arguments], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        if until_stopped:
            process.stdin.write(until_stopped)
            next(each for each in read_messages(process.stdout) if each.get("event") == "stopped")
        output, errors = process.communicate(data)
    if process.returncode != status:
        raise AssertionError(f"tracedb debug exited with {process.returncode}:\n{errors}")
    return list(read_messages(io.BytesIO(output))), errors.decode()
