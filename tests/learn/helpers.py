"""Running `ldd-mcp learn`, and writing conversations where each client keeps them."""

import json
import re
from pathlib import Path

from tests.support.client import cli
from tests.support.project_files import write


def page(root, *words):
    result = cli(root, "learn", "--json", *words)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def offered(root, *words):
    return page(root, *words)["candidates"]


def texts(root, *words):
    return [each["text"] for each in offered(root, *words)]


def add(root, *lessons):
    lines = "\n".join(map(json.dumps, lessons))
    result = cli(root, "lessons", "add", "--from", "-", "--json", input=lines)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def converse(client, cwd, *turns, name="one", day="2026-01-02"):
    """A turn is what the user typed, ("said", text), ("ran", command) or ("edited", path)."""
    home, time = Path.home() / f".{client}", f"{day}T10:00:00Z"
    if client == "claude":
        path = home / "projects" / re.sub("[^A-Za-z0-9]", "-", str(cwd)) / f"{name}.jsonl"
        opening = {"type": "mode", "cwd": str(cwd)}
    elif client == "codex":
        path = home / f"sessions/2026/01/02/rollout-{name}.jsonl"
        opening = {"type": "session_meta", "payload": {"cwd": str(cwd)}}
    else:
        path = home / f"tmp/{cwd.name}/chats/session-{name}.jsonl"
        write(path.parents[1] / ".project_root", str(cwd))
        opening = {"kind": "main"}
    records = [opening]
    for number, turn in enumerate(turns):
        kind, text = ("user", turn) if isinstance(turn, str) else turn
        records.append(_RECORDS[client](kind, text) | {"timestamp": time, "id": str(number)})
        if client == "gemini":
            records.append({"$set": {"lastUpdated": time}})
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def _claude(kind, text):
    if kind == "user":
        return {"type": "user", "message": {"role": "user", "content": text}}
    block = {
        "said": {"type": "text", "text": text},
        "ran": {"type": "tool_use", "name": "Bash", "input": {"command": text}},
        "edited": {"type": "tool_use", "name": "Edit", "input": {"file_path": text}},
    }[kind]
    return {"type": "assistant", "message": {"role": "assistant", "content": [block]}}


def _codex(kind, text):
    item = {
        "user": {"type": "UserMessage", "content": [{"text": text}]},
        "said": {"type": "AgentMessage", "content": [{"text": text}]},
        "ran": {"type": "CommandExecution", "command": ["bash", "-lc", text], "exit_code": 0},
        "edited": {"type": "FileChange", "changes": {text: {"type": "update"}}},
    }[kind]
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}


def _gemini(kind, text):
    if kind in ("user", "said"):
        return {"type": "user" if kind == "user" else "gemini", "content": [{"text": text}]}
    name, key = ("run_shell_command", "command") if kind == "ran" else ("replace", "file_path")
    return {"type": "gemini", "toolCalls": [{"id": text, "name": name, "args": {key: text}}]}


_RECORDS = {"claude": _claude, "codex": _codex, "gemini": _gemini}
