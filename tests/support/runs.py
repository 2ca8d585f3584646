"""A small project, and `ldd-mcp run` as a real process in it."""

import re
import subprocess
import sys

from tests.support.client import PROGRAM

#: Fails until `value.txt` says 2.
CHECK = ["grep", "-qx", "2", "value.txt"]
CLAIM = ["--claim", "The value is two.", "--prior", "0.9", "--against", "It may still be one."]


def git(root, *words):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    done = subprocess.run(["git", "-C", root, *identity, *words], check=True, capture_output=True)
    return done.stdout.decode().strip()


def commit(root, files=None):
    for name, text in (files or {}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", "Work")


def python(code):
    return [sys.executable, "-S", "-c", code]


def run(folder, command, *options, **more):
    """The finished process, with its `last_line` and the run's `id`."""
    words = [*PROGRAM, "run", *options, "--", *command]
    done = subprocess.run(words, cwd=folder, capture_output=True, timeout=60, **more)
    done.last_line = done.stderr.decode(errors="replace").splitlines()[-1]
    done.id = next(iter(re.findall(r"\br_[0-9a-f]+", done.last_line)), None)
    done.chain_id = next(iter(re.findall(r"\bc_[0-9a-f]+", done.last_line)), None)
    return done
