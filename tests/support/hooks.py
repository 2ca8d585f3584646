"""Playing a client's part in a whole conversation, in a repository with a team file."""

import json
import subprocess
from contextlib import closing

from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.project import find_project
from ldd_mcp.store.store import Store
from tests.support.project_files import said, write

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
        self.payload = {"session_id": session} | payload

    def hook(self, event, **payload):
        return said(event, self.root, self.env, **self.payload | payload)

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

    def stop(self, **payload):
        return self.hook("stop", **payload)
