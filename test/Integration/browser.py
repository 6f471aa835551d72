"""Drives Chromium through a pipe, with real events of the mouse and the keyboard."""

import json
import os
import subprocess
from pathlib import Path

KEY_CODES = {"Tab": 9, "ArrowLeft": 37, "ArrowRight": 39}


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3, and answers on 4. The timeout ends a hang.
        shell = ["sh", "-c", 'exec timeout 600 chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
        self.process = subprocess.Popen(
            [*shell, *options, "--disable-background-networking", f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.unread, self.session, self.events = b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Runtime", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        """Chromium exits when its pipe is closed."""
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.process.stdout.fileno(), 1 << 16)
            assert chunk, "Chromium has exited"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def list_events(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width=1160, height=900, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        media = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=media)
        self.events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.list_events("Page.loadEventFired"):
            self.events.append(self.receive())

    def evaluate(self, expression):
        """An error in the page's own script fails here too."""
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        assert not self.list_events("Runtime.exceptionThrown")
        return reply["result"].get("value")

    def read(self, selector, field="textContent"):
        """Returns that field of each element that matches."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map((element) => element.{field})")

    def locate(self, selector):
        """Returns the box of the only element that matches, and its center as x and y."""
        (box,) = self.read(selector, "getBoundingClientRect().toJSON()")
        return box | {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def click(self, selector):
        """The click goes to whatever lies on top at the element's center."""
        self.read(selector, "scrollIntoView({block: 'center'})")
        box = self.locate(selector)
        place = {"x": box["x"], "y": box["y"], "button": "left", "clickCount": 1}
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, **place)

    def press(self, key):
        code = KEY_CODES[key]
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)
