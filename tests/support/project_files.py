"""Looking at what an install left, and playing Claude Code's part in a hook."""

import json
import os
import subprocess
from itertools import count

from tests.support.client import PROGRAM

_CALLS = count(1)


def tree(folder):
    """Every file's bytes and every folder, apart from git's own."""
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {str(p.relative_to(folder)): p.read_bytes() if p.is_file() else None for p in paths}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = json.dumps(content, indent=2) + "\n"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path):
    return json.loads(path.read_text())


def run_hook(event, payload, *, command=PROGRAM, **env):
    data = payload if isinstance(payload, bytes) else json.dumps(payload, default=str).encode()
    return subprocess.run(
        [*command, "hook", event], input=data, capture_output=True, env=os.environ | env, check=True
    )


def said(event, root, env=None, **payload):
    """What the model would be told, or None."""
    done = run_hook(event, {"session_id": "one", "cwd": root} | payload, **(env or {}))
    assert done.stderr == b"", done.stderr
    return text_of(event, json.loads(done.stdout or "{}"))


def text_of(event, reply):
    """What the model gets of a reply in Claude Code's form."""
    output = reply.get("hookSpecificOutput", {})
    if output and event in ("write", "command"):
        assert output["permissionDecision"] == "deny"
        return output["permissionDecisionReason"]
    return output.get("additionalContext")


def record(transcript, tool, arguments, result):
    """Add a tool call and its result, as Claude Code writes them."""
    call_id = f"toolu_{next(_CALLS)}"
    call = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": json.dumps(result)}
    with transcript.open("a") as stream:
        for role, block in (("assistant", call), ("user", answer)):
            line = {"type": role, "message": {"role": role, "content": [block]}}
            print(json.dumps(line, separators=(",", ":")), file=stream)
    return transcript
