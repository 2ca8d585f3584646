"""Running `install`, and reading back what it wrote as a client would."""

import json
import os
import subprocess

from ldd_mcp.clients.client import load_client
from ldd_mcp.clients.settings import Scope
from ldd_mcp.install.hooks import placed_hooks
from tests.support.client import cli
from tests.support.project_files import read, write

WITH_HOOKS = ["claude", "codex", "gemini", "copilot", "cursor", "vscode"]
LESSON = "Round prices with Decimal, never with float."


def ok(root, *words, **more):
    result = cli(root, *words, **more)
    assert result.exit_code == 0, result.output
    return result.output


def git(root, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    argv = ["git", "-C", root, *identity, *words]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def hook_files(root, name, user=False):
    return load_client(name).settings(Scope(root, user)).hook_files


def hooks(root, name, user=False):
    """Every hook in the client's files, ours or not."""
    present = [file for file in hook_files(root, name, user) if file.path.exists()]
    return [
        hook
        for file in present
        for hook in placed_hooks(read(file.path).get("hooks"), flat=file.flat)
    ]


def command_of(entry):
    return entry.get("command") or entry["bash"]


def hooks_for(event, root, name, user=False):
    entries = (hook.entry for hook in hooks(root, name, user))
    return [entry for entry in entries if f" hook {event}" in command_of(entry)]


def fire(entry, cwd, path=os.defpath, **payload):
    """Run a hook's entry with a PATH that has no ldd-mcp. Returns what it printed."""
    argv = ["sh", "-c", command_of(entry)]
    data = json.dumps({"session_id": "one", "cwd": str(cwd)} | payload)
    env = {"HOME": os.environ["HOME"], "PATH": path}
    done = subprocess.run(
        argv, cwd=cwd, env=env, input=data, capture_output=True, text=True, check=True
    )
    return done.stdout


def teach(root):
    write(root / ".ldd/lessons.jsonl", json.dumps({"lesson": LESSON}) + "\n")
