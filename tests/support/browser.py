"""Headless chromium, driven through its debugging pipe, so that keys, history and widths are real."""

import base64
import json
import os
import select
import signal
import subprocess

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--no-first-run"]
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
SECONDS = 120


class Browser:
    def __init__(self, profile):
        # It reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", *FLAGS, *OFFLINE]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "start_new_session": True}
        self._process = subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes)
        self._unread, self._events, self._session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (reply := self._next()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, width=1280):
        self.resize(width)
        self._load("Page.navigate", url="about:blank")
        self._load("Page.navigate", url=path.resolve().as_uri())

    def resize(self, width, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.run("new Promise(requestAnimationFrame)")

    def leave_and_come_back(self):
        history = self.call("Page.getNavigationHistory")
        self._load("Page.navigate", url="about:blank")
        self._load("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"]]["id"])
        self.run("new Promise(requestAnimationFrame)")

    def run(self, script):
        """The value of its last expression. `$(selector)` is the first match, and `$$` all of them."""
        result = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True, includeCommandLineAPI=True
        )
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def each(self, selector, expression="e.innerText"):
        return self.run(f"$$({json.dumps(selector)}).map(e => {expression})")

    def click(self, selector):
        self.run(f"$({json.dumps(selector)}).click()")

    def choose(self, selector, value):
        self.each(selector, f"(e.value = {json.dumps(value)}, e.dispatchEvent(new Event('input')))")

    def type(self, selector, text):
        self.each(selector, "(e.focus(), e.select())")
        self.call("Input.insertText", text=text)

    def press_enter(self):
        for kind, text in (("keyDown", "\r"), ("keyUp", "")):
            self.call("Input.dispatchKeyEvent", type=kind, key="Enter", windowsVirtualKeyCode=13, text=text)

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def tap(self, x, y):
        self.call("Emulation.setTouchEmulationEnabled", enabled=True)
        for kind, points in (("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])):
            self.call("Input.dispatchTouchEvent", type=kind, touchPoints=points)
        self.run("new Promise(requestAnimationFrame)")
        self.call("Emulation.setTouchEmulationEnabled", enabled=False)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _load(self, method, **params):
        self._events.clear()
        self.call(method, **params)
        while "Page.frameStoppedLoading" not in self._events:
            self._next()

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], SECONDS)[0], "chromium does not answer"
            chunk = self._process.stdout.read(2**20)
            assert chunk, "chromium has ended"
            self._unread += chunk
        raw, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(raw)
        assert message.get("method") != "Runtime.exceptionThrown", message
        self._events.append(message.get("method"))
        return message
