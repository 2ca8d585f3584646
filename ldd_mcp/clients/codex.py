"""Codex."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from ldd_mcp.clients.client import Client, CommandResult, Hook, HookInput
from ldd_mcp.clients.fields import Entry, object_at, read_records, text_at, texts_at, without_tags
from ldd_mcp.clients.patch import patch_edits, patch_targets
from ldd_mcp.clients.settings import (
    FORWARDED,
    PLUGIN,
    ClientSettings,
    HookFile,
    PlacedHook,
    Scope,
    first_setting,
    newest_plugin,
    read_setting,
)
from ldd_mcp.diff.change import Change
from ldd_mcp.project import find_project
from ldd_mcp.text import Json

#: Bytes at the end of a transcript in which to look for the command that has just ended.
_RECENT = 4_000_000
#: Characters of a command's output that the transcript keeps.
_LONGEST_OUTPUT = 65_000
_INJECTED_TAGS = ("environment_context", "user_instructions", "hook_prompt", "turn_aborted")
#: The editor extension puts its open files before this heading, and the user's words after it.
_REQUEST_HEADING = "## My request for Codex:"


class Codex(Client):
    name = "codex"
    title = "Codex"
    shell_tools = ("Bash",)
    counts_bytes = True
    instruction_files = ("AGENTS.md", "AGENTS.override.md")
    programs = ("codex",)
    discovers_servers = True
    bare_environment = True
    plugin_hooks = "plugin/codex-hooks.json"
    app_server = ("codex", "app-server")
    hooks: ClassVar = {
        "start": Hook("SessionStart"),
        "subagent": Hook("SubagentStart"),
        "prompt": Hook("UserPromptSubmit"),
        "write": Hook("PreToolUse", ["apply_patch"]),
        "edit": Hook("PostToolUse", ["apply_patch"]),
        "command": Hook("PreToolUse", shell_tools),
        "failure": Hook("PostToolUse", shell_tools),
        "stop": Hook("Stop"),
    }

    def recognizes(self, payload: Json) -> bool:
        file = text_at(payload, "transcript_path").replace("\\", "/").rpartition("/")[2]
        return "turn_id" in payload or file.startswith("rollout-")

    def edits(self, hook: HookInput) -> Iterable[Change]:
        if hook.tool in self.shell_tools:
            return ()
        return patch_edits(text_at(hook.tool_input, "command", "input"), hook.cwd)

    def targets(self, hook: HookInput) -> Iterable[str]:
        is_patch = hook.tool not in self.shell_tools
        return patch_targets(text_at(hook.tool_input, "command", "input")) if is_patch else ()

    def result(self, hook: HookInput) -> CommandResult | None:
        """The payload has no exit status, and only the last piece of a long-running output."""
        if "tool_response" not in hook.payload:
            return None
        shown, call_id = text_at(hook.payload, "tool_response"), hook.call_id
        for record in read_records(hook.transcript, _RECENT, mentioning=[call_id]):
            item = _item(object_at(record, "payload"))
            if item.get("id") == call_id and isinstance(status := item.get("exit_code"), int):
                output = text_at(item, "aggregated_output") or shown
                return CommandResult(
                    hook.command, status, output, self.size(output) > _LONGEST_OUTPUT
                )
        return CommandResult(hook.command, None, shown, cut=True)

    def personal_notes(self, root: Path) -> Iterator[tuple[Path, bool]]:
        yield _user_folder() / "AGENTS.md", True

    def parse_transcript(self, records: Iterable[Json]) -> Iterator[Entry]:
        for record in records:
            time, item = text_at(record, "timestamp"), _item(object_at(record, "payload"))
            text = "\n".join(texts_at(item, "content"))
            if item.get("type") == "UserMessage":
                if typed := without_tags(text, _INJECTED_TAGS).split(_REQUEST_HEADING)[-1].strip():
                    yield Entry("user", typed, time)
            elif item.get("type") == "AgentMessage" and text:
                yield Entry("agent", text, time)
            else:
                yield from _call_and_result(item, time)

    def transcripts(self, roots: Sequence[Path], belongs: Callable[[str], bool]) -> Iterator[Path]:
        for folder in ("sessions", "archived_sessions"):
            for path in sorted((_user_folder() / folder).rglob("rollout-*.jsonl")):
                opening = object_at(next(read_records(path), {}), "payload")
                # In a subagent's conversation, the "user" is its parent agent.
                is_subagent = "subagent" in object_at(opening, "source")
                if not is_subagent and belongs(text_at(opening, "cwd")):
                    yield path

    def settings(self, scope: Scope) -> ClientSettings:
        folder = _user_folder() if scope.user else scope.root / ".codex"
        return ClientSettings(
            folder / "config.toml",
            "mcp_servers",
            scope.shared_skills,
            signs=(folder,),
            syntax="toml",
            # Codex does not wait for a server that is not required, so early turns miss its tools.
            defaults={"required": True, "startup_timeout_sec": 30, "env_vars": list(FORWARDED)},
            hook_files=(HookFile(folder / "hooks.json", "json"),),
        )

    def passing_on(self, entry: Json, variables: Sequence[str]) -> dict[tuple[str, ...], object]:
        listed = _listed_variables(entry)
        unlisted = [name for name in variables if name not in listed]
        return {("env_vars",): listed + unlisted} if unlisted else {}

    def inherited_environment(self, entry: Json) -> dict[str, str]:
        listed = _listed_variables(entry)
        return {name: value for name, value in os.environ.items() if name in listed}

    def cautions(self, scope: Scope) -> list[str]:
        # A linked worktree shares the trust of the main one, where its store is too.
        folders = {scope.root, find_project(scope.root).folder.parent}
        levels = (_user_setting("projects", str(folder), "trust_level") for folder in folders)
        files = (scope.root / ".codex" / "config.toml", _user_folder() / "config.toml")
        if first_setting(files, "features", "hooks") is False:
            return ["features.hooks is false, so no lesson reaches the agent unasked."]
        if scope.user or "trusted" in levels:
            return []
        return [
            "Codex reads a project's settings only once you trust the folder. Start `codex` here "
            "and accept its prompt, or run `ldd-mcp install codex --user`."
        ]

    def hook_cautions(self, source: Path | None, hooks: Sequence[PlacedHook]) -> list[str]:
        prefix = _in_main_worktree(source) if source else f"{PLUGIN}:{self.plugin_hooks}"
        state = _user_setting("hooks", "state")
        skipped = []
        for hook in hooks:
            _, name, group, _, within = hook.place
            label = re.sub("(?<=.)(?=[A-Z])", "_", str(name)).lower()
            key = f"{prefix}:{label}:{group}:{within}"
            approval = object_at(state, key) if isinstance(state, dict) else {}
            trusted = approval.get("trusted_hash") == _trust_hash(label, hook)
            if not trusted or approval.get("enabled") is False:
                skipped.append(str(name))
        if not skipped:
            return []
        return [
            f"Codex has not been told to trust {len(skipped)} of our {len(hooks)} hooks "
            f"({', '.join(dict.fromkeys(skipped))}), and skips them in silence. Start `codex`, "
            "type /hooks and approve each. It asks again after a hook or the plugin changes."
        ]

    def plugin_folder(self, root: Path) -> Path | None:
        enabled = _user_setting("plugins", PLUGIN, "enabled")
        return newest_plugin(_user_folder()) if enabled else None


def _user_folder() -> Path:
    return Scope(Path.home(), user=True).folder("CODEX_HOME", Path.home() / ".codex")


def _in_main_worktree(hook_file: Path) -> Path:
    """In a linked worktree, Codex takes the main one's hooks and their approvals."""
    if hook_file.parent == _user_folder():
        return hook_file
    root = hook_file.parent.parent
    return find_project(root).folder.parent / hook_file.relative_to(root)


def _user_setting(*keys: str) -> object:
    return read_setting(_user_folder() / "config.toml", *keys)


def _listed_variables(entry: Json) -> list[object]:
    listed = entry.get("env_vars")
    return listed if isinstance(listed, list) else []


def _trust_hash(label: str, hook: PlacedHook) -> str:
    """What Codex records when the user approves a hook: a digest of it, defaults filled in."""
    import hashlib

    identity = {"event_name": label, "hooks": [{"async": False, "timeout": 600} | hook.entry]}
    if hook.matcher is not None:
        identity["matcher"] = hook.matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _item(payload: Json) -> Json:
    """Completed items are read, since the lines with `role: user` also hold injected text."""
    if payload.get("type") == "item_completed":
        return object_at(payload, "item")
    # Earlier versions recorded messages as events of their own.
    kind = {"user_message": "UserMessage", "agent_message": "AgentMessage"}
    return {"type": kind.get(text_at(payload, "type")), "content": payload.get("message")}


def _call_and_result(item: Json, time: str) -> Iterator[Entry]:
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
