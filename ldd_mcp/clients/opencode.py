"""opencode. Its hooks are JavaScript: ours passes each tool's call on, and takes back a text."""

from collections.abc import Iterable
from typing import ClassVar

from ldd_mcp.clients.client import Client, CommandResult, Hook, HookInput
from ldd_mcp.clients.fields import locate, object_at, read_end, replacements, text_at
from ldd_mcp.clients.patch import patch_edits, patch_targets
from ldd_mcp.clients.settings import ClientSettings, Scope
from ldd_mcp.diff.change import Change, overwritten, replaced, written
from ldd_mcp.text import Json


class Opencode(Client):
    name = "opencode"
    title = "opencode"
    shell_tools = ("bash",)
    edit_tools = ("write", "edit", "multiedit", "apply_patch")
    instruction_files = ("AGENTS.md",)
    fallback_instructions = "CLAUDE.md"
    programs = ("opencode",)
    hooks: ClassVar = {
        "start": Hook("experimental.chat.system.transform"),
        "subagent": Hook("experimental.chat.system.transform"),
        "prompt": Hook("chat.message"),
        "write": Hook("tool.execute.before", edit_tools),
        "edit": Hook("tool.execute.after", edit_tools),
        "command": Hook("tool.execute.before", shell_tools),
        "failure": Hook("tool.execute.after", shell_tools),
        "stop": Hook("session.idle"),
    }

    def edits(self, hook: HookInput) -> Iterable[Change]:
        given = hook.tool_input
        if hook.tool not in self.edit_tools:
            return ()
        if not (name := text_at(given, "filePath")):
            return patch_edits(text_at(given, "patchText"), hook.cwd)
        path = locate(hook.cwd, name)
        if "content" not in given:
            return [replaced(path, replacements(given))]
        write = overwritten if _metadata(hook).get("exists") else written
        return [write(path, text_at(given, "content"))]

    def targets(self, hook: HookInput) -> Iterable[str]:
        return [*super().targets(hook), *patch_targets(text_at(hook.tool_input, "patchText"))]

    def result(self, hook: HookInput) -> CommandResult | None:
        if not (metadata := _metadata(hook)):
            return None
        status, saved = metadata.get("exit"), text_at(metadata, "outputPath")
        whole, cut = read_end(saved) if saved else ("", bool(metadata.get("truncated")))
        output = whole or text_at(object_at(hook.payload, "tool_response"), "output")
        return CommandResult(hook.command, status if isinstance(status, int) else None, output, cut)

    def message(self, event: str, text: str) -> Json:
        return {"text": text}

    def settings(self, scope: Scope) -> ClientSettings:
        beside, folder = scope.base, scope.base / ".opencode"
        if scope.user:
            beside = folder = scope.folder("XDG_CONFIG_HOME", scope.base / ".config") / "opencode"
        commented = beside / "opencode.jsonc"
        config = commented if commented.exists() else beside / "opencode.json"
        return ClientSettings(
            config,
            "mcp",
            folder / "skills",
            signs=(folder, config),
            hook_script=folder / "plugins" / "ldd-mcp.js",
            # Its own time-out is shorter than a named check may run.
            defaults={"type": "local", "enabled": True, "timeout": 300_000},
        )

    def server_keys(self, argv: list[str]) -> Json:
        return {"command": argv}


def _metadata(hook: HookInput) -> Json:
    return object_at(object_at(hook.payload, "tool_response"), "metadata")


CLIENT = Opencode()
