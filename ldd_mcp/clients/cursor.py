"""Cursor, from its documents."""

from collections.abc import Iterator
from typing import ClassVar

from ldd_mcp.clients.client import Client, CommandResult, Hook, HookInput
from ldd_mcp.clients.fields import locate, object_at, replacements, text_at
from ldd_mcp.clients.settings import HOOK_TIMEOUT, ClientSettings, HookFile, Scope
from ldd_mcp.diff.change import Change, overwritten, replaced
from ldd_mcp.text import Json


class Cursor(Client):
    name = "cursor"
    title = "Cursor"
    tried = False
    shell_tools = ("Shell",)
    edit_tools = ("Write", "Delete")
    # It does not wait for this hook, and its editor is reported to drop the text.
    start_arrives = False
    instruction_files = ("AGENTS.md", ".cursorrules", ".cursor/rules/*.mdc")
    folder_variable = "CURSOR_PROJECT_DIR"
    programs = ("cursor", "cursor-agent")
    variable_reference = "${env:NAME}"
    hooks: ClassVar = {
        "start": Hook("sessionStart"),
        # Context at this event is not in the documents, but Cursor 3.20 is reported to take it.
        "prompt": Hook("beforeSubmitPrompt"),
        "write": Hook("preToolUse", edit_tools),
        "edit": Hook("postToolUse", ["Write"]),
        "command": Hook("preToolUse", shell_tools),
        "failure": Hook("postToolUseFailure", shell_tools),
        "stop": Hook("stop"),
    }

    def recognizes(self, payload: Json) -> bool:
        return "cursor_version" in payload

    def read(self, payload: Json) -> HookInput:
        hook = super().read(payload)
        roots = payload.get("workspace_roots")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
        hook.conversation_id = text_at(payload, "conversation_id") or hook.conversation_id
        hook.launch_folder = root or hook.launch_folder
        hook.cwd = hook.cwd or hook.launch_folder
        hook.command = hook.command or text_at(payload, "command")
        # `loop_count` is documented as spanning the conversation, so it cannot set `stop_active`.
        hook.interrupted = hook.interrupted or payload.get("status") in ("aborted", "error")
        return hook

    def edits(self, hook: HookInput) -> Iterator[Change]:
        # `afterFileEdit` has at its top level what `postToolUse` has in `tool_input`.
        given = hook.tool_input or hook.payload
        if not (name := text_at(given, "file_path", "path")):
            return
        path = locate(hook.cwd, name)
        if content := text_at(given, "content", "contents"):
            yield overwritten(path, content)
        else:
            yield replaced(path, replacements(given))

    def result(self, hook: HookInput) -> CommandResult | None:
        result = object_at(hook.payload, "tool_output")
        if error := text_at(hook.payload, "error_message"):
            was_refused = hook.payload.get("failure_type") == "permission_denied"
            return None if was_refused else CommandResult(hook.command, 1, error)
        if "tool_output" not in hook.payload:
            return None
        status = result.get("exitCode")
        parts = (text_at(result, key) for key in ("stdout", "stderr", "output"))
        output = "\n".join(filter(None, parts))
        return CommandResult(hook.command, status if isinstance(status, int) else None, output)

    def shows_notice(self, event: str) -> bool:
        return False

    def context(self, event: str, text: str) -> Json:
        return {"additional_context": text} | ({"continue": True} if event == "prompt" else {})

    def refusal(self, text: str) -> Json:
        return {"permission": "deny", "user_message": text, "agent_message": text}

    def block(self, text: str) -> Json:
        return {"followup_message": text}

    def settings(self, scope: Scope) -> ClientSettings:
        folder = scope.base / ".cursor"
        hooks = HookFile(
            folder / "hooks.json",
            flat=True,
            entry_defaults={"timeout": HOOK_TIMEOUT},
            file_defaults={"version": 1},
        )
        return ClientSettings(
            folder / "mcp.json",
            "mcpServers",
            scope.shared_skills,
            signs=(folder,),
            hook_files=(hooks,),
            starts_elsewhere=True,
        )

    def registrations(self) -> list[tuple[str, Hook]]:
        # A command that ran and exited with a bad status may count as a tool that succeeded.
        return [*super().registrations(), ("failure", Hook("postToolUse", self.shell_tools))]

    def inherited_environment(self, entry: Json) -> dict[str, str]:
        """An editor started from the desktop has none of a shell's variables."""
        return {}


CLIENT = Cursor()
