"""A real server process, spoken to in raw JSON-RPC so that it can be starved, cut off or killed."""

import ctypes
import json
import os
import queue
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count

#: Only a hang takes this long.
HANG = 120
OPENING = {"task": "Mend the thing", "task_type": "code", "thesis": "The first idea works."}
DOUBT = {"text": "The caller passes a proxy object.", "probability": 0.1, "impact": 0.5}

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH = 24, 1, 2


class Gone(Exception):
    """The server's output ended."""


def obey_file_modes():
    """For `preexec_fn`: root gives up its power to ignore permissions in the new program."""
    if os.geteuid() == 0:
        for power in (_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH):
            if ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, power, 0, 0, 0):
                raise OSError("cannot drop a capability")


def until(condition):
    deadline = time.monotonic() + HANG
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Wire:
    def __init__(self, root, *flags, env=None, prepare=None):
        self.lines, self._replies, self._numbers = [], {}, count(1)
        self._incoming = queue.Queue()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed on exit
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ldd_mcp", "serve", "--project", root, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | (env or {}),
            preexec_fn=prepare,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        client = {"name": "wire", "version": "1"}
        self._hello = self.send(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client
        )

    def __enter__(self):
        self.reply(self._hello)
        self.notify("notifications/initialized")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        for stream in (self.process.stdin, self.process.stdout, self._log):
            with suppress(BrokenPipeError):
                stream.close()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line)
            self._incoming.put(line)
        self._incoming.put(b"")

    @property
    def log(self):
        return os.pread(self._log.fileno(), 10**7, 0).decode(errors="replace")

    def write(self, line):
        try:
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()
        except BrokenPipeError as error:
            raise Gone(self.log) from error

    def send(self, method, /, **params):
        number = next(self._numbers)
        self.notify(method, {"id": number}, **params)
        return number

    def notify(self, method, more=None, /, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | (more or {})
        self.write(json.dumps(message).encode())

    def begin(self, tool, /, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def answered(self, number):
        return number in self._replies

    def reply(self, number):
        while number not in self._replies:
            line = self._incoming.get(timeout=HANG)
            if not line.endswith(b"\n"):
                raise Gone(f"status {self.process.wait()}\n{self.log[-2000:]}")
            message = json.loads(line)
            self._replies[message.get("id")] = message
        return self._replies.pop(number)

    def outcome(self, number):
        """A call's result, or the text of its refusal."""
        result = self.reply(number)["result"]
        text = result["content"][0]["text"]
        assert len(text) < 12_000
        assert "a fault of its own" not in text, self.log[-3000:]
        return text if result.get("isError") else result["structuredContent"]

    def attempt(self, tool, /, **arguments):
        return self.outcome(self.begin(tool, **arguments))

    def call(self, tool, /, **arguments):
        outcome = self.attempt(tool, **arguments)
        assert isinstance(outcome, dict), outcome
        return outcome

    def refused(self, tool, /, **arguments):
        outcome = self.attempt(tool, **arguments)
        assert isinstance(outcome, str), outcome
        return outcome

    def open_chain(self, **more):
        return self.call("prime_antithesis", **OPENING | more)["chain_id"]

    def ping(self):
        assert self.reply(self.send("ping"))["result"] == {}

    def limit(self, kind, value):
        """Set the running server's soft limit; None lifts it."""
        hard = resource.prlimit(self.process.pid, kind)[1]
        resource.prlimit(self.process.pid, kind, (hard if value is None else value, hard))

    def cpu_seconds(self):
        with open(f"/proc/{self.process.pid}/stat") as stream:  # noqa: PTH123
            fields = stream.read().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def hang_up(self):
        """Close the server's input, and give its exit status."""
        self.process.stdin.close()
        return self.process.wait(HANG)
