"""What recent commits did to the lines of a lessons file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ldd_mcp import git
from ldd_mcp.diff import changes
from ldd_mcp.diff.change import Change

#: A hook may be waiting. So many commits are searched, and so many that touch the file are read.
_SEARCHED, _READ = 2000, 200
_SECONDS = 2.0
_TIPS = ("--ignore-missing", "HEAD", "MERGE_HEAD")
_REVERTS = r"This reverts commit ([0-9a-f]{7,64})"


class Step(NamedTuple):
    removed: list[str]
    added: list[str]
    reverts: bool = False
    """Its commit names the one that it reverts, and the step before this one undoes that."""


def tips(path: Path) -> str | None:
    """The commits at which its `steps` end. None if git cannot say."""
    with suppress(git.GitError):
        return git.ask(path.parent, "rev-list", "--no-walk", *_TIPS, "--", timeout=_SECONDS)
    return None


def steps(path: Path) -> tuple[list[Step], bool]:
    """Oldest first, with a merge that is under way. Also whether there may be earlier ones."""
    try:
        if git.prefix(path.parent) is None:
            return [], False
        skipping = ("rev-list", f"--skip={_SEARCHED}", "--max-count=1", "HEAD")
        too_old = git.ask(path.parent, *skipping, timeout=_SECONDS)
        messages = _messages(path, too_old)
        is_cut = bool(too_old) or len(messages) == _READ or git.is_shallow(path.parent)
        return list(_steps(path, messages)), is_cut
    except git.GitError:
        return [], True


def _messages(path: Path, too_old: str | None) -> dict[str, str]:
    # Without `--full-history`, git passes over a branch whose lines a merge did not change.
    options = ("--full-history", "--no-merges", "--topo-order", "--reverse", f"-n{_READ}")
    commit_range = (*_TIPS, *([f"^{too_old}"] if too_old else ()))
    log = ("log", "-z", "--format=%H %B", *options, *commit_range, "--", path.name)
    commits = (each.partition(" ") for each in git.names(path.parent, *log, timeout=_SECONDS))
    return {commit: message for commit, _, message in commits}


def _steps(path: Path, messages: dict[str, str]) -> Iterator[Step]:
    folder, paths = path.parent, [path.name]
    for commit, own in changes.in_commits(folder, list(messages), paths=paths, timeout=_SECONDS):
        reverts = False
        # A revert is a merge too, so its own diff may add the old line and remove nothing.
        for undone in re.findall(_REVERTS, messages[commit]):
            with suppress(git.GitError):
                yield _step(
                    changes.between(folder, undone, f"{undone}^", paths=paths, timeout=_SECONDS)
                )
                reverts = True
        yield _step(own)._replace(reverts=reverts)


def _step(found: Iterable[Change]) -> Step:
    change = next(iter(list(found)), Change(""))
    return Step([text for _, text in change.removed], [text for _, text in change.added])
