"""One client in one scope: what `install`, `uninstall` and `doctor` each work on."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ldd_mcp.clients.client import Client, all_clients
from ldd_mcp.clients.settings import ClientSettings, Scope


@dataclass(frozen=True)
class Target:
    client: Client
    scope: Scope

    @cached_property
    def settings(self) -> ClientSettings:
        return self.client.settings(self.scope)

    @property
    def files(self) -> list[Path]:
        """Those that may hold the server or hooks."""
        script = [self.settings.hook_script] if self.settings.hook_script else []
        return [self.settings.config, *(file.path for file in self.settings.hook_files), *script]

    @property
    def label(self) -> str:
        return f"{self.client.title} ({'user' if self.scope.user else 'project'})"

    @property
    def arguments(self) -> str:
        """What names this target to `install` or `uninstall`."""
        return self.client.name + (" --user" if self.scope.user else "")


def clients_in_use(root: Path) -> list[Client]:
    """The clients on PATH, or with settings in the project or the home folder."""

    def in_use(client: Client) -> bool:
        both = (client.settings(Scope(root, user)) for user in (False, True))
        signs = (sign for settings in both for sign in settings.signs)
        return any(map(shutil.which, client.programs)) or any(map(os.path.exists, signs))

    return list(filter(in_use, all_clients()))
