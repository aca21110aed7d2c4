"""Drives headless Chromium and Firefox, which look up no name and so reach no other machine."""
import base64
import fcntl
import json
import os
import select
import socket
import subprocess
import time

from support import scratch

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync",
           "--disable-default-apps", "--no-first-run", "--no-pings",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
FIREFOX_PREFERENCES = {
    "marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "network.trr.mode": 5, "dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False,
    "browser.newtabpage.enabled": False, "browser.newtab.preload": False,
}
PATIENCE = 120  # seconds
# A key's name, with its code for Chromium and its character for WebDriver.
KEYS = {"Tab": (9, "\ue004"), "Enter": (13, "\ue006"), "Escape": (27, "\ue00c"),
        "ArrowLeft": (37, "\ue012"), "ArrowUp": (38, "\ue013"), "ArrowRight": (39, "\ue014"),
        "ArrowDown": (40, "\ue015"), "Shift": (16, "\ue008")}


class Browser:
    """One tab, used as a person would. `problems` collects its errors."""

    def wait_for(self, condition):
        self.value(f"""new Promise((done, fail) => {{
            const end = Date.now() + {PATIENCE - 20} * 1000;
            (function check() {{
                if ({condition}) done();
                else if (Date.now() > end) fail(new Error("it never came true"));
                else setTimeout(check, 10);
            }})();
        }})""")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".map(found => found.textContent)")

    def box(self, selector, text=None):
        """Scrolls to the first such element, or the one with that text; gives its rectangle."""
        return self.value(f"""{{
            const text = {json.dumps(text)};
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find(found => (text === null || found.textContent === text) &&
                               found.checkVisibility());
            if (found.tagName !== "CANVAS") found.scrollIntoView({{block: "center"}});
            found.getBoundingClientRect().toJSON();
        }}""")

    def click(self, selector, text=None):
        box = self.box(selector, text)
        self.drag((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def type(self, selector, text):
        """Replaces what the box holds."""
        self.click(selector)
        self.value("document.activeElement.select()")
        self.insert(text)


class Chromium(Browser):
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

    def close(self):
        os.close(self.input)  # Chromium exits when its pipe closes
        self.process.wait(PATIENCE)
        os.close(self.output)

    def receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.output], [], [], PATIENCE)[0]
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

    def open(self, url, scheme="light"):
        self.call("Page.navigate", url="about:blank")  # or a new fragment would load nothing
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.problems, self.requests = [], []
        self.call("Page.navigate", url=url)
        self.wait_for("document.readyState === 'complete'")

    def drag(self, *points, shift=False):
        """With one point, a click."""
        steps = [("mouseMoved", points[0], 0), ("mousePressed", points[0], 1),
                 *(("mouseMoved", point, 1) for point in points[1:]),
                 ("mouseReleased", points[-1], 0)]
        for kind, (x, y), buttons in steps:
            self.call("Input.dispatchMouseEvent", type=kind, button="left", buttons=buttons,
                      clickCount=1, x=x, y=y, modifiers=8 * shift)

    def wheel(self, point, amount):
        self.call("Input.dispatchMouseEvent", type="mouseWheel", x=point[0], y=point[1], deltaX=0,
                  deltaY=amount)

    def press(self, key, shift=False):
        code, text = (KEYS[key][0], "\r" * (key == "Enter")) if key in KEYS else (0, key)
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code,
                      text=text, modifiers=8 * shift)

    def insert(self, text):
        self.call("Input.insertText", text=text)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox(Browser):
    """Through Marionette, Firefox's own form of WebDriver."""

    def __init__(self):
        profile = scratch()
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in FIREFOX_PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile],
            env={**os.environ, "HOME": str(profile)}, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        port, end = profile / "MarionetteActivePort", time.monotonic() + PATIENCE
        while not (port.exists() and port.read_text()):
            if self.process.poll() is not None or time.monotonic() > end:
                self.process.kill()
                raise AssertionError("Firefox does not start")
            time.sleep(0.05)
        self.socket = socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE)
        self.stream = self.socket.makefile("rb")
        self.receive()
        self.call("NewSession", timeouts={"script": PATIENCE * 1000})

    def close(self):
        self.stream.close()
        self.socket.close()
        self.process.terminate()
        self.process.wait(PATIENCE)

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **params):
        request = json.dumps([0, 1, f"WebDriver:{command}", params]).encode()
        self.socket.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self.receive()
        if error:
            raise AssertionError(f"{command} {params}: {error['message']}")
        return result and result.get("value")

    def value(self, expression):
        return self.call("ExecuteScript", script="return eval(arguments[0])", args=[expression],
                         sandbox="default")

    @property
    def problems(self):
        return json.loads(self.value("document.documentElement.dataset.problems ?? '[]'"))

    def resize(self, width, height):
        self.call("SetWindowRect", width=width, height=height)

    def open(self, url):
        self.call("Navigate", url="about:blank")
        self.call("Navigate", url=url)
        self.value("""{
            const seen = [], {dataset} = document.documentElement;
            for (const type of ["error", "unhandledrejection"]) {
                addEventListener(type, event => dataset.problems =
                    JSON.stringify(seen.concat(String(event.message ?? event.reason))));
            }
        }""")

    def act(self, kind, actions, shift=False):
        if shift:
            self.act("key", [{"type": "keyDown", "value": KEYS["Shift"][1]}])
        self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])
        if shift:
            self.call("ReleaseActions")

    def drag(self, *points, shift=False):
        moves = [{"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in points]
        self.act("pointer", [moves[0], {"type": "pointerDown", "button": 0}, *moves[1:],
                             {"type": "pointerUp", "button": 0}], shift)

    def wheel(self, point, amount):
        self.act("wheel", [{"type": "scroll", "x": round(point[0]), "y": round(point[1]),
                            "deltaX": 0, "deltaY": amount}])

    def press(self, key, shift=False):
        value = KEYS[key][1] if key in KEYS else key
        self.act("key", [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")], shift)

    def insert(self, text):
        self.value(f"document.execCommand('insertText', false, {json.dumps(text)})")

    def screenshot(self):
        return base64.b64decode(self.call("TakeScreenshot", full=False))
