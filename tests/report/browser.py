"""Headless Chromium, driven over its debugging pipe, so that it needs no driver and no port."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
FLAGS = [
    "--headless",
    "--disable-gpu",
    # With the cache, Back would not run the page's script again.
    "--disable-back-forward-cache",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
PATIENCE = 90


class Browser:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, count(1), b"", {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self._next()).get("id") != number:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, *, width=1100, height=800, scheme="light", fragment=""):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        wish = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[wish])
        self.leave()
        self.send("Page.navigate", url=path.as_uri() + fragment)
        self.wait_for_load()

    def wait_for_load(self):
        while not self.seen("Page.loadEventFired"):
            self._next()
        self.run("""new Promise(function wait(done) {
            const busy = [...document.querySelectorAll("[role=status]")]
                .some((status) => status.textContent.includes("Unpacking"));
            busy ? setTimeout(() => wait(done), 20) : done();
        })""")

    def leave(self):
        """Go to another page, so that the next one is loaded afresh."""
        self.events.clear()
        self.send("Page.navigate", url="about:blank")
        self.wait_for_load()
        self.events.clear()

    def back(self):
        """Go back to the page that was left."""
        history = self.send("Page.getNavigationHistory")
        earlier = history["entries"][history["currentIndex"] - 1]
        self.send("Page.navigateToHistoryEntry", entryId=earlier["id"])
        self.wait_for_load()

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def choose(self, section, name, value):
        self.run(f"""{{ const field = document.querySelector('#{section} [name={name}]');
            field.value = '{value}';
            field.dispatchEvent(new Event('input', {{bubbles: true}})) }}""")

    def each(self, selector, name="textContent"):
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.run(f"Array.from({nodes}, (node) => node.{name})")

    def run(self, code):
        reply = self.send(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def search(self, section, words):
        """Type into a section's search box. Gives the text of each entry left on show."""
        self.run(f"document.querySelector('#{section} input').select()")
        self.run(f"document.querySelector('#{section} input').focus()")
        self.send("Input.insertText", text=words)
        return self.entries(section)

    def entries(self, section):
        return self.each(f"#{section} .entries > *")

    def unfold(self):
        self.run("document.querySelectorAll('details').forEach((each) => each.open = true)")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium is silent"
            more = self._process.stdout.read(1 << 20)
            assert more, "Chromium ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]


@contextmanager
def chromium(profile):
    # Chromium will not start as root with its sandbox on.
    flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] * (os.geteuid() == 0))]
    # The protocol runs on descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
