"""Finding the git worktree in which a chain's work is done, so that it is verified there."""

import filecmp
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ldd_mcp.chain.state import Chain
from ldd_mcp.errors import RuleViolation
from ldd_mcp.project import Project


class LocatedFiles(NamedTuple):
    files: tuple[str, ...] = ()
    """One spelling for each file, the same in every clone and worktree."""
    worktrees: tuple[str, ...] = ()


def locate(project: Project, names: Sequence[str]) -> LocatedFiles:
    if not names:
        return LocatedFiles()
    has_several = len(project.worktrees()) > 1
    files: dict[str, None] = {}
    roots: dict[str, None] = {}
    for name in names:
        path = Path(name.strip().replace("\\", "/"))
        holder = project.worktree_of(path) if has_several or path.is_absolute() else None
        # A plain relative path exists in every worktree, so it identifies none.
        if holder and (holder != project or path.is_absolute()):
            path = _relative(project.root / path, holder.root) or path
            if has_several:
                roots[str(holder.root)] = None
        files[path.as_posix()] = None
    return LocatedFiles(tuple(files), tuple(roots))


def root_for(project: Project, chain: Chain, field: str, path: str | None = None) -> Path:
    """The root in which to run a check or read the report at `path`, or a refusal."""
    shown = set(chain.worktrees)
    if path and (Path(path).is_absolute() or not shown):
        shown.update(locate(project, [path]).worktrees)
    repair = "Run the tests there with `ldd-mcp run -- COMMAND`, and give its id as `run`"
    if len(shown) > 1:
        places = " and ".join(sorted(shown))
        raise RuleViolation(field, f"this chain's files and report lie in {places}", repair)
    present = [each.root for each in project.worktrees()]
    if shown:
        root = Path(shown.pop())
        if root not in present:
            gone = f"this chain's files were in the worktree {root}, which is gone"
            raise RuleViolation(field, gone, repair.replace("there", "where the work now is"))
        return root
    if len(present) > 1 and (other := _edited_elsewhere(chain, project.root, present[1:])):
        raise RuleViolation(field, f"this chain's files were edited in {other}, not here", repair)
    return project.root


def likely_root(project: Project, places: Sequence[str]) -> Path:
    """Where to read the branch or the commit of a chain whose files lie in `places`."""
    return (
        next((each.root for each in project.worktrees() if str(each.root) in places), project.root)
        if places
        else project.root
    )


def require_same(project: Project, chain: Chain, worktree: str) -> None:
    """Refuse a run that was made in another worktree than the one that holds the work."""
    present = {str(each.root) for each in project.worktrees()}
    # Once a worktree is removed, its work can only be tested where it was merged.
    expected = [root for root in chain.worktrees if root in present]
    if expected and worktree not in expected:
        raise RuleViolation(
            "run",
            f"it ran in {worktree}, but this chain's files are in {expected[0]}",
            "Run the command there",
        )


def _relative(path: Path, root: Path) -> Path | None:
    spellings = (path.parent.resolve() / path.name, path.resolve())
    return next((each.relative_to(root) for each in spellings if each.is_relative_to(root)), None)


def _edited_elsewhere(chain: Chain, here: Path, others: Sequence[Path]) -> Path | None:
    """A worktree where the chain's files were changed since it opened, if they were not here."""
    opened = datetime.fromisoformat(chain.opened_at).timestamp()

    def edited(root: Path) -> list[str]:
        return [name for name in chain.files if _modified(root / name) > opened]

    if edited(here):
        return None
    for root in others:
        if filecmp.cmpfiles(root, here, edited(root), shallow=False)[1]:
            return root
    return None


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except (OSError, ValueError):
        return 0.0
