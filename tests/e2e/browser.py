"""Drives headless Chromium over a pipe, on local files only."""
import fcntl
import json
import os
import select
import subprocess

from support import scratch

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync",
           "--disable-default-apps", "--no-first-run", "--no-pings",
           "--host-resolver-rules=MAP * ~NOTFOUND"]


class Browser:
    """One tab. `problems` collects its exceptions, console output and log entries."""

    def __init__(self):
        their_input, self.input = os.pipe()
        self.output, their_output = os.pipe()

        def connect():  # Chromium reads descriptor 3 and writes 4
            ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 5) for end in (their_input, their_output)]
            os.dup2(ends[0], 3)
            os.dup2(ends[1], 4)

        self.process = subprocess.Popen(
            ["chromium", "--headless", "--remote-debugging-pipe", "--disable-gpu", *OFFLINE,
             f"--user-data-dir={scratch()}", *(["--no-sandbox"] if os.geteuid() == 0 else []),
             "about:blank"],
            preexec_fn=connect, close_fds=False, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        os.close(their_input)
        os.close(their_output)
        self.unread, self.sent, self.session = b"", 0, {}
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(1280, 1600)

    def close(self):
        os.close(self.input)  # Chromium exits when its pipe closes
        self.process.wait(60)
        os.close(self.output)

    def receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.output], [], [], 120)[0]
            more = os.read(self.output, 1 << 20) if ready else b""
            if not more:
                raise AssertionError("Chromium does not answer")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(message["params"])
        elif method == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        os.write(self.input, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.sent:
            pass
        if "error" in reply:
            raise AssertionError(f"{method}: {reply['error']}")
        return reply["result"]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise AssertionError(f"{expression}: {reply['exceptionDetails']}")
        return reply["result"].get("value")

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def open(self, path, scheme="light"):
        self.problems, self.requests = [], []
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Page.navigate", url=path.as_uri())
        self.value("new Promise(loaded => document.readyState === 'complete' ? loaded() : "
                   "addEventListener('load', () => loaded()))")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".map(found => found.textContent)")

    def box(self, selector, text=None):
        """Scrolls to the first such element, or the one with that text; gives its rectangle."""
        return self.value(f"""{{
            const text = {json.dumps(text)};
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find(found => text === null || found.textContent === text);
            found.scrollIntoView({{block: "center"}});
            found.getBoundingClientRect().toJSON();
        }}""")

    def click(self, selector, text=None):
        """With the mouse, as a user would."""
        box = self.box(selector, text)
        for kind in "mouseMoved", "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                      x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2)

    def type(self, selector, text):
        self.click(selector)
        self.call("Input.insertText", text=text)
