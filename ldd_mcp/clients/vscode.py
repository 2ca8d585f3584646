"""VS Code's own agent, from its documents."""

import re
import sys
from collections.abc import Iterator
from typing import ClassVar

from ldd_mcp.clients import edits
from ldd_mcp.clients.client import Client, Hook, HookInput
from ldd_mcp.clients.fields import Json, objects_at, text_at
from ldd_mcp.clients.patch import patch_edits
from ldd_mcp.clients.settings import ClientSettings, HookFile, Scope
from ldd_mcp.diff.change import Change


class VsCode(Client):
    name = "vscode"
    title = "VS Code"
    tried = False
    shell_tools = ("run_in_terminal",)
    instruction_files = (
        ".github/copilot-instructions.md",
        ".github/instructions/*.instructions.md",
        "AGENTS.md",
    )
    programs = ("code",)
    variable_reference = "${env:NAME}"
    # VS Code ignores matchers, so each tool hook runs for every tool.
    hooks: ClassVar = {
        "start": Hook("SessionStart"),
        "subagent": Hook("SubagentStart"),
        "prompt": Hook("UserPromptSubmit"),
        "edit": Hook("PostToolUse"),
        "command": Hook("PreToolUse"),
        "failure": Hook("PostToolUse"),
        "stop": Hook("Stop"),
    }

    def recognizes(self, payload: Json) -> bool:
        return "timestamp" in payload and "permission_mode" not in payload

    def edits(self, hook: HookInput) -> Iterator[Change]:
        given = hook.tool_input
        if hook.tool == "apply_patch":
            yield from patch_edits(text_at(given, "input", "patch", "command"), hook.cwd)
        elif hook.tool == "create_file" and (name := text_at(given, "filePath")):
            yield edits.written(edits.locate(hook.cwd, name), text_at(given, "content"))
        elif hook.tool in ("replace_string_in_file", "multi_replace_string_in_file"):
            by_file: dict[str, list[edits.Replacement]] = {}
            for step in objects_at(given, "replacements") or [given]:
                if name := text_at(step, "filePath"):
                    by_file.setdefault(name, []).append(edits.replacement(step))
            for name, steps in by_file.items():
                yield edits.replaced(edits.locate(hook.cwd, name), steps)

    def failure(self, hook: HookInput) -> str | None:
        """No field holds the exit status, but the terminal tool's text may end with it."""
        text = text_at(hook.payload, "tool_response")
        status = re.search(r"Command exited with code -?[1-9]\d*\s*\Z", text)
        return text[: status.start()].rstrip() if status else None

    def refusal(self, text: str) -> Json:
        # The reason is documented as shown to the user, and the context as shown to the model.
        reply = super().refusal(text)
        reply["hookSpecificOutput"]["additionalContext"] = text
        return reply

    def block(self, text: str) -> Json:
        return self._event_output("stop", decision="block", reason=text)

    def settings(self, scope: Scope) -> ClientSettings:
        if not scope.user:
            folder = scope.base / ".vscode"
        elif sys.platform == "darwin":
            folder = scope.base / "Library" / "Application Support" / "Code" / "User"
        elif sys.platform == "win32":
            folder = scope.folder("APPDATA", scope.base / "AppData" / "Roaming") / "Code" / "User"
        else:
            folder = scope.folder("XDG_CONFIG_HOME", scope.base / ".config") / "Code" / "User"
        hooks = scope.base / (".copilot" if scope.user else ".github") / "hooks" / "ldd-mcp.json"
        return ClientSettings(
            folder / "mcp.json",
            "servers",
            scope.shared_skills,
            signs=(folder,),
            hook_files=(HookFile(hooks, flat=True),),
            starts_elsewhere=scope.user,
        )

    def inherited_environment(self, entry: Json) -> dict[str, str]:
        """An editor started from the desktop has none of a shell's variables."""
        return {}


CLIENT = VsCode()
