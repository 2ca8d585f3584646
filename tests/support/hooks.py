"""Playing a client's part in a whole conversation, in a repository with a team file."""

import io
import json
import os
import subprocess
import time
from contextlib import closing, redirect_stderr, redirect_stdout
from unittest.mock import patch

from ldd_mcp.hooks import run
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.project import find_project
from ldd_mcp.store.store import Store
from tests.support.project_files import run_hook, text_of, write

ROUND = {
    "id": "l_00000a",
    "lesson": "Prices round half up: use to_cents(), never round().",
    "topics": ["sales tax", "discount"],
    "when": r"\bround\(",
    "bad": "round(price, 2)",
    "good": "to_cents(price)",
    "proven": True,
    "recorded_by": "agent:codex",
}
FORCE = {
    "id": "l_00000b",
    "lesson": "Push with --force-with-lease, since others share the branch.",
    "on": "command",
    "when": r"git push.*--force\b",
    "unless": "--force-with-lease",
    "bad": "git push --force",
    "good": "git push --force-with-lease",
    "proven": True,
}
BAD, GOOD = "total = round(price, 2)\n", "total = to_cents(price)\n"


def share(root, *lessons):
    write(root / ".ldd/lessons.jsonl", "".join(json.dumps(each) + "\n" for each in lessons))


def git(root, *words):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *author, *words], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0 or "CONFLICT" in done.stdout, done.stderr
    return done.stdout.strip()


def commit(root, message="Work"):
    git(root, "add", "-A")
    git(root, "commit", "-qm", message)


def returns(root):
    project = find_project(root)
    with closing(Store(project)) as store:
        return summarize(store, active_lessons(project))


class Chat:
    """Each method gives what the agent is told, or None. A fault in a hook fails the test."""

    def __init__(self, root, session="one", env=None, **payload):
        self.root, self.env = root, {"LDD_HOOKS": "debug"} | (env or {})
        self.payload = {"session_id": session, "cwd": root} | payload
        #: What the last hook showed to the user alone.
        self.notice = None

    def hook(self, event, **payload):
        printed, faults = self._run(event, self.payload | payload)
        assert not faults, faults
        reply = json.loads(printed or "{}")
        self.notice = reply.get("systemMessage")
        return text_of(event, reply)

    def _run(self, event, payload):
        done = run_hook(event, payload, **self.env)
        return done.stdout, done.stderr

    def start(self, source="startup"):
        return self.hook("start", source=source)

    def prompt(self, text="Go on."):
        return self.hook("prompt", prompt=text)

    def write(self, name, content):
        path = self.root / name
        response = {"originalFile": path.read_text() if path.exists() else None}
        given = {"file_path": write(path, content), "content": content}
        return self.hook("edit", tool_name="Write", tool_input=given, tool_response=response)

    def command(self, command):
        return self.hook("command", tool_name="Bash", tool_input={"command": command})

    def shell(self, command, files=None, **payload):
        """Run a command between its two hooks. With `files`, write those instead."""
        given = {"tool_name": "Bash", "tool_input": {"command": command}} | payload
        refusal = self.hook("command", **given)
        assert refusal is None, refusal
        # File dates lag the clock by a few milliseconds.
        time.sleep(0.02)
        for name, content in (files or {}).items():
            write(self.root / name, content)
        line = ["bash", "-c", "true" if files else command]
        done = subprocess.run(line, cwd=self.root, capture_output=True, text=True)
        if done.returncode:
            error = f"Exit code {done.returncode}\n{done.stdout}{done.stderr}"
            return self.hook("failure", **given, error=error)
        response = {"stdout": done.stdout, "stderr": done.stderr}
        return self.hook("failure", **given, tool_response=response)

    def stop(self, **payload):
        return self.hook("stop", **payload)


class QuickChat(Chat):
    """Its hooks run in this process, one at a time."""

    def _run(self, event, payload):
        given = io.TextIOWrapper(io.BytesIO(json.dumps(payload, default=str).encode()))
        with (
            patch.dict(os.environ, self.env),
            patch("sys.stdin", given),
            redirect_stdout(io.StringIO()) as printed,
            redirect_stderr(io.StringIO()) as faults,
        ):
            run.run_hook(event, "claude")
        return printed.getvalue(), faults.getvalue()
