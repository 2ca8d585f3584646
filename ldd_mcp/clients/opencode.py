"""opencode, from its documents. Its hooks are JavaScript plugins, so we set up none."""

from ldd_mcp.clients.client import Client
from ldd_mcp.clients.fields import Json
from ldd_mcp.clients.settings import ClientSettings, Scope


class Opencode(Client):
    name = "opencode"
    title = "opencode"
    tried = False
    instruction_files = ("AGENTS.md",)
    programs = ("opencode",)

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
            # Its own time-out is shorter than a named check may run.
            defaults={"type": "local", "enabled": True, "timeout": 300_000},
        )

    def server_keys(self, argv: list[str]) -> Json:
        return {"command": argv}


CLIENT = Opencode()
