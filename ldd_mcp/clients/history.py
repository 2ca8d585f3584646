"""Finding one project's past conversations, in every client."""

import os
from collections.abc import Iterator
from pathlib import Path

from ldd_mcp.clients.client import Client, all_clients
from ldd_mcp.project import Project, holds_unrelated_projects


def project_transcripts(project: Project) -> Iterator[tuple[Client, Path]]:
    """Conversations begun in the project, its subfolders or its worktrees.

    Read one with `client.entries(path)`. Subagents' conversations are left out, since no person
    typed in them.
    """
    roots = [worktree.root for worktree in project.worktrees()]
    for client in all_clients():
        for path in client.transcripts(roots, lambda cwd: _belongs(cwd, roots)):
            yield client, path


def _belongs(cwd: str, roots: list[Path]) -> bool:
    if "\0" in cwd or not Path(cwd).is_absolute():
        return False
    start = Path(os.path.realpath(cwd))
    for folder in (start, *start.parents):
        if folder in roots:
            return folder == start or not holds_unrelated_projects(folder)
        # A project inside this one, such as a submodule, has its own lessons.
        if any(os.path.lexists(folder / marker) for marker in (".git", ".ldd")):
            return False
    return False
