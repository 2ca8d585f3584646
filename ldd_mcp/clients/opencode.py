"""opencode, from its documents. Its hooks are JavaScript plugins, so we set up none."""

from __future__ import annotations

from ldd_mcp.clients.client import Client


class Opencode(Client):
    name = "opencode"
    title = "opencode"
    tried = False
    instruction_files = ("AGENTS.md",)

    def __init__(self) -> None:
        self.hooks = {}


CLIENT = Opencode()
