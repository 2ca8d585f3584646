"""Whether a path is among a trigger's `paths`.

`*` crosses folders, `**/` may also stand for no folder, `{a,b}` is either, a folder's name covers
all that is in it, and a leading `!` excludes.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

MAX_GLOB = 500
_MAX_SPELLINGS = 64


def path_matches(path: str, globs: Sequence[str]) -> bool:
    """True if there are no globs."""
    included: bool | None = None
    for glob in globs:
        if glob.startswith("!"):
            if _matches(path, glob[1:]):
                return False
        elif not included:
            included = _matches(path, glob)
    return included is not False


def folder_matches(folder: str, globs: Sequence[str]) -> bool:
    """Whether `globs` name this folder, one above it, or a kind of file in those.

    The project's root is `.`, and any folder outside it is `..`.
    """
    if folder == "..":
        return all(glob.startswith("!") for glob in globs)
    folders = [re.sub(r"[^/!]*\*\.[^/]*$", "*", glob) for glob in globs]
    return path_matches("" if folder == "." else f"{folder}/", folders)


@lru_cache(maxsize=4096)
def _matches(path: str, glob: str) -> bool:
    return any(_matches_spelling(path, spelling) for spelling in _spellings(glob))


@lru_cache(maxsize=4096)
def _spellings(glob: str) -> tuple[str, ...]:
    """Plain globs that together mean the same."""
    glob = glob[:MAX_GLOB].strip().replace("\\", "/").removeprefix("./").strip("/")
    done: list[str] = []
    waiting = ["*" if glob in ("", ".") else glob]
    while waiting and len(done) < _MAX_SPELLINGS:
        glob = waiting.pop()
        close = glob.find("}")
        start = glob.rfind("{", 0, max(close, 0))
        if start >= 0 and "," in glob[start:close]:
            choices = glob[start + 1 : close].split(",")
            waiting += [glob[:start] + choice + glob[close + 1 :] for choice in choices]
        elif "**/" in glob:
            before, _, after = glob.partition("**/")
            waiting += [before + after, f"{before.rstrip('*')}*/{after}"]
        else:
            done.append(glob)
    return tuple(spelling for glob in done for spelling in (glob, f"{glob}/*"))


def _matches_spelling(path: str, glob: str) -> bool:
    # Brackets are also tried as they stand, for a folder such as `app/[id]`.
    if _matches_stars(path, glob):
        return True
    return ("?" in glob or "[" in glob) and fnmatchcase(path, glob)


def _matches_stars(path: str, glob: str) -> bool:
    """Like `fnmatch` for `*` alone, without the cost of compiling a regular expression."""
    first, *parts = glob.split("*")
    if not parts:
        return path == glob
    if not path.startswith(first):
        return False
    position = len(first)
    for part in parts[:-1]:
        found = path.find(part, position)
        if found < 0:
            return False
        position = found + len(part)
    return path.endswith(parts[-1], position)
