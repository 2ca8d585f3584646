"""VS Code's agent, from its documents. It runs on Copilot CLI's runtime, with the same hooks."""

import sys

from ldd_mcp.clients.copilot import Copilot
from ldd_mcp.clients.settings import ClientSettings, Scope
from ldd_mcp.text import Json


class VsCode(Copilot):
    name = "vscode"
    title = "VS Code"
    tried = False
    shares_hooks_of = "copilot"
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
        return ClientSettings(
            folder / "mcp.json",
            "servers",
            scope.shared_skills,
            signs=(folder,),
            hook_files=(self.hook_file(scope),),
            starts_elsewhere=scope.user,
        )

    def cautions(self, scope: Scope) -> list[str]:
        return ["The hooks are for VS Code's Copilot harness. Its Local harness gets none."]

    def inherited_environment(self, entry: Json) -> dict[str, str]:
        """An editor started from the desktop has none of a shell's variables."""
        return {}


CLIENT = VsCode()
