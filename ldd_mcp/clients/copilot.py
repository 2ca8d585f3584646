"""GitHub Copilot CLI."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from ldd_mcp.clients.client import Client, CommandResult, Hook, HookInput
from ldd_mcp.clients.fields import locate, object_at, read_end, replacements, text_at
from ldd_mcp.clients.patch import patch_edits, patch_targets
from ldd_mcp.clients.settings import ClientSettings, HookFile, Scope, first_setting
from ldd_mcp.diff.change import Change, replaced, written
from ldd_mcp.text import Json

_STATUS = r"\n?<shellId: \S+ completed with exit code (-?\d{1,10})>\s*\Z"
_STILL_RUNNING = r"<command (?:started in|with shellId)[^\n]*>\s*\Z"
_SAVED_OUTPUT = r"Output too large to read at once \(.*?\)\. Saved to: (.*copilot-tool-output-.*)"


class Copilot(Client):
    name = "copilot"
    title = "Copilot CLI"
    # With event names in this case, it gives its tools Claude Code's names.
    shell_tools = ("Bash",)
    edit_tools = ("Edit", "Write")
    counts_bytes = True
    injected_tags = ("system_notification", "system_reminder")
    instruction_files: tuple[str, ...] = (
        *("AGENTS.md", ".github/copilot-instructions.md"),
        ".github/instructions/*.instructions.md",
    )
    programs: tuple[str, ...] = ("copilot",)
    hooks: ClassVar = {
        "start": Hook("SessionStart"),
        "subagent": Hook("SubagentStart"),
        "prompt": Hook("UserPromptSubmit"),
        "write": Hook("PreToolUse", edit_tools),
        "edit": Hook("PostToolUse", edit_tools),
        "command": Hook("PreToolUse", shell_tools),
        "failure": Hook("PostToolUse", shell_tools),
        "stop": Hook("Stop"),
    }

    def recognizes(self, payload: Json) -> bool:
        return "timestamp" in payload and "permission_mode" not in payload

    def answers(self, event: str, payload: Json) -> bool:
        """A subagent's task and its end are sent as a prompt and a stop, but are no turn."""
        return event not in ("prompt", "stop") or not payload.get("agent_id")

    def read(self, payload: Json) -> HookInput:
        hook = super().read(payload)
        hook.conversation_id = text_at(payload, "parent_agent_id") or hook.conversation_id
        return hook

    def edits(self, hook: HookInput) -> Iterable[Change]:
        given = hook.tool_input
        outcome = text_at(object_at(hook.payload, "tool_result"), "result_type")
        if hook.tool not in self.edit_tools or outcome not in ("", "success"):
            return ()
        if not (name := text_at(given, "path")):
            return patch_edits(_patch(hook), hook.cwd)
        path = locate(hook.cwd, name)
        if "file_text" in given:
            return [written(path, text_at(given, "file_text"))]
        return [replaced(path, replacements(given))]

    def targets(self, hook: HookInput) -> Iterable[str]:
        is_edit = hook.tool in self.edit_tools
        return [*super().targets(hook), *patch_targets(_patch(hook))] if is_edit else ()

    def result(self, hook: HookInput) -> CommandResult | None:
        if "tool_result" not in hook.payload:
            return None
        text = text_at(object_at(hook.payload, "tool_result"), "text_result_for_llm")
        if (status := re.search(_STATUS, text)) is None:
            is_running = bool(re.search(_STILL_RUNNING, text))
            return CommandResult(hook.command, None, text, background=is_running)
        saved = re.match(_SAVED_OUTPUT, text)
        whole, cut = read_end(saved[1].strip()) if saved else ("", False)
        return CommandResult(hook.command, int(status[1]), whole or text[: status.start()], cut)

    def printed(self, fields: Json, notice: str) -> str:
        progress = json.dumps({"type": "progress", "message": notice}) if notice else ""
        return "\n".join(filter(None, (progress, super().printed(fields, ""))))

    def context(self, event: str, text: str) -> Json:
        return {"additionalContext": text}

    def refusal(self, text: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": text}

    def settings(self, scope: Scope) -> ClientSettings:
        home = _user_folder()
        return ClientSettings(
            home / "mcp-config.json" if scope.user else scope.root / ".mcp.json",
            "mcpServers",
            scope.shared_skills,
            signs=(home,) if scope.user else (),
            syntax="json",
            defaults={"type": "stdio"} | ({"tools": ["*"]} if scope.user else {}),
            hook_files=(self.hook_file(scope),),
        )

    def hook_file(self, scope: Scope) -> HookFile:
        folder = _user_folder() if scope.user else scope.root / ".github"
        path = folder / "hooks" / "ldd-mcp.json"
        return HookFile(path, "json", flat=True, shells="each", file_defaults={"version": 1})

    def cautions(self, scope: Scope) -> list[str]:
        home, notes = _user_folder(), []
        own = (home / "settings.json", home / "config.json")
        listed = first_setting(own, "trustedFolders")
        trusted = {Path(str(name)) for name in listed} if isinstance(listed, list) else set()
        if not scope.user and not trusted & {scope.root, *scope.root.parents}:
            notes.append(
                "Copilot runs a project's hooks and servers only once you trust the folder. Start "
                "`copilot` here and have it remember, or run `ldd-mcp install copilot --user`."
            )
        project = scope.root / ".github" / "copilot"
        files = (project / "settings.local.json", project / "settings.json", *own)
        if first_setting(files, "disableAllHooks"):
            notes.append("disableAllHooks is set, so no lesson reaches the agent unasked.")
        return notes


def _user_folder() -> Path:
    return Scope(Path.home(), user=True).folder("COPILOT_HOME", Path.home() / ".copilot")


def _patch(hook: HookInput) -> str:
    return text_at(hook.tool_input, "input", "patch") or text_at(hook.payload, "tool_input")


CLIENT = Copilot()
