"""Claude Code's hooks: JSON in, at most one message out, and never a failure.

Each runs in a new process around the agent's work, so this imports little, and late.
"""

import gc
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ldd_mcp.hooks.claude_transcript import Conversation
    from ldd_mcp.store.store import Store

_OFF = ("off", "0", "false", "no")
#: Seconds. Readers wait only while another process creates or recovers the store.
_LOCK_TIMEOUT = 0.05


class Event(NamedTuple):
    claude_name: str
    matcher: str | None = None


EVENTS = {
    "start": Event("SessionStart"),
    "failure": Event("PostToolUseFailure", "Bash|PowerShell"),
    "stop": Event("Stop"),
}


def switched_off() -> bool:
    return os.environ.get("LDD_HOOKS", "").strip().lower() in _OFF


def run_hook(event: str) -> None:
    if event not in EVENTS:
        # Status 1. The usual 2 would tell Claude Code to block.
        sys.exit(f"ldd-mcp has no hook {event!a}. Use {', '.join(EVENTS)}.")
    # The process is about to end, so collecting, now or at exit, only costs time.
    gc.disable()
    try:
        data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
        text = None if switched_off() else _respond(event, _payload(data))
        if not text:
            return
        context = {"hookEventName": EVENTS[event].claude_name, "additionalContext": text}
        reply = {"decision": "block", "reason": text}
        print(json.dumps(reply if event == "stop" else {"hookSpecificOutput": context}), flush=True)
    except Exception as error:  # noqa: BLE001 - no fault of ours may get in the agent's way
        if os.environ.get("LDD_HOOKS") == "debug":
            print(f"ldd-mcp hook {event}: {error!a}", file=sys.stderr)
    finally:
        gc.freeze()
        gc.enable()


def _payload(data: bytes) -> dict[str, Any]:
    return dict(json.loads(data.decode("utf-8-sig", errors="replace").strip() or "{}"))


def _respond(event: str, payload: dict[str, Any]) -> str | None:
    if payload.get("stop_hook_active") or payload.get("is_interrupt"):
        return None
    from ldd_mcp.project import find_project, from_environment

    # The server found its project from the launch folder, wherever the agent has gone since.
    launched = from_environment("CLAUDE_PROJECT_DIR") or payload.get("cwd")
    project = find_project(start=Path(launched) if launched else None)
    stored = project.store_path.exists()
    if stored and not project.store_path.stat().st_size:
        return None
    if not stored and not (event == "failure" and project.team_lessons_path.exists()):
        return None

    if project.config_path.exists():
        from ldd_mcp.config import load_settings

        if not load_settings(project.config_path).hooks:
            return None

    from ldd_mcp.hooks.claude_transcript import Conversation

    conversation = Conversation(payload.get("session_id"), payload.get("transcript_path"))
    if event == "stop" and not conversation.chains_worked_on:
        return None

    from ldd_mcp.store.read_only import ReadOnlyStore

    text = _message(
        event, payload, ReadOnlyStore(project, lock_timeout=_LOCK_TIMEOUT), conversation
    )
    return text if text and conversation.is_ours_to_address() else None


def _message(
    event: str, payload: dict[str, Any], store: "Store", conversation: "Conversation"
) -> str | None:
    if event == "start":
        from ldd_mcp.hooks import start as hook_start

        return hook_start.message(store, conversation)
    if event == "failure":
        from ldd_mcp.hooks import failure as hook_failure

        return hook_failure.message(store, conversation, str(payload.get("error") or ""))
    from ldd_mcp.hooks import stop as hook_stop

    return hook_stop.message(store, conversation)
