"""Codex."""

from __future__ import annotations

from ldd_mcp.clients.client import Client, Hook
from ldd_mcp.clients.fields import object_at, text_at, texts_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ldd_mcp.clients.edits import Edit
    from ldd_mcp.clients.fields import Json
    from ldd_mcp.clients.hook_input import HookInput
    from ldd_mcp.clients.transcript import Entry

#: Bytes at the end of a transcript in which to look for the command that has just ended.
_RECENT = 4_000_000
_INJECTED_TAGS = ("environment_context", "user_instructions", "hook_prompt", "turn_aborted")
#: The editor extension puts its open files before this heading, and the user's words after it.
_REQUEST_HEADING = "## My request for Codex:"


class Codex(Client):
    name = "codex"
    title = "Codex"
    shell_tools = ("Bash",)
    instruction_files = ("AGENTS.md", "AGENTS.override.md")
    compaction_marker = '"type":"compacted"'

    def __init__(self) -> None:
        self.hooks = {
            "start": Hook("SessionStart"),
            "subagent": Hook("SubagentStart"),
            "prompt": Hook("UserPromptSubmit"),
            "edit": Hook("PostToolUse", ["apply_patch"]),
            "command": Hook("PreToolUse", self.shell_tools),
            "failure": Hook("PostToolUse", self.shell_tools),
            "stop": Hook("Stop"),
        }

    def recognises(self, payload: Json) -> bool:
        file = text_at(payload, "transcript_path").replace("\\", "/").rpartition("/")[2]
        return "turn_id" in payload or file.startswith("rollout-")

    def edits(self, hook: HookInput) -> Iterable[Edit]:
        from ldd_mcp.clients.patch import patch_edits

        if hook.tool in self.shell_tools:
            return ()
        return patch_edits(text_at(hook.tool_input, "command", "input"), hook.cwd)

    def failure(self, hook: HookInput) -> str | None:
        """The payload has no exit status, and only the last piece of a long-running output."""
        call_id = text_at(hook.payload, "tool_use_id")
        if not call_id:
            return None
        for entry in self.entries(hook.transcript, last_bytes=_RECENT, mentioning=[call_id]):
            if entry.kind == "result" and entry.call_id == call_id and entry.failed:
                return entry.text or text_at(hook.payload, "tool_response")
        return None

    def parse_transcript(self, records: Iterable[Json]) -> Iterator[Entry]:
        from ldd_mcp.clients.transcript import Entry, without_tags

        for record in records:
            time, item = text_at(record, "timestamp"), _item(object_at(record, "payload"))
            text = "\n".join(texts_at(item, "content"))
            if item.get("type") == "UserMessage":
                if typed := without_tags(text, _INJECTED_TAGS).split(_REQUEST_HEADING)[-1].strip():
                    yield Entry("user", typed, time)
            elif item.get("type") == "AgentMessage":
                yield Entry("agent", text, time)
            else:
                yield from _call_and_result(item, time)


def _item(payload: Json) -> Json:
    """Completed items are read, since the lines with `role: user` also hold injected text."""
    if payload.get("type") == "item_completed":
        return object_at(payload, "item")
    # Earlier versions recorded messages as events of their own.
    kind = {"user_message": "UserMessage", "agent_message": "AgentMessage"}
    return {"type": kind.get(text_at(payload, "type")), "content": payload.get("message")}


def _call_and_result(item: Json, time: str) -> Iterator[Entry]:
    from ldd_mcp.clients.transcript import Entry

    call = Entry("call", time=time, call_id=text_at(item, "id"))
    failed = item.get("status") == "failed"
    if item.get("type") == "CommandExecution":
        words = item.get("command")
        # The last word is the script that the shell was given.
        command = words[-1] if isinstance(words, list) and words else words
        command = command if isinstance(command, str) else ""
        yield call._replace(text=command, tool="Bash", arguments={"command": command})
        output, failed = text_at(item, "aggregated_output"), bool(item.get("exit_code", failed))
    elif item.get("type") == "FileChange":
        changes = object_at(item, "changes")
        paths = tuple(text_at(object_at(changes, name), "move_path") or name for name in changes)
        yield call._replace(tool="apply_patch", arguments=changes, paths=paths)
        output = text_at(item, "stderr", "stdout")
    elif item.get("type") == "McpToolCall":
        tool = f"mcp__{text_at(item, 'server')}__{text_at(item, 'tool')}"
        yield call._replace(tool=tool, arguments=object_at(item, "arguments"))
        output = "\n".join(texts_at(object_at(item, "result"), "content"))
    else:
        return
    yield Entry("result", output, time, call_id=call.call_id, failed=failed)


CLIENT = Codex()
