"""VS Code's agent, from its documents. It runs on Copilot CLI's runtime, with the same hooks."""

import sys

from ldd_mcp.clients.copilot import Copilot
from ldd_mcp.clients.fields import Json
from ldd_mcp.clients.settings import ClientSettings, HookFile, Scope


class VsCode(Copilot):
    name = "vscode"
    title = "VS Code"
    tried = False
    programs = ("code",)
    variable_reference = "${env:NAME}"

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
