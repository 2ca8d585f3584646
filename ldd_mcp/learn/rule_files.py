"""Finding a project's instruction files, and the files that they tell an agent to follow."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from ldd_mcp.files import inside
from ldd_mcp.instructions import FILE_NAMES, is_prose, visible_lines, with_imports
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, list_files
from ldd_mcp.text import clean

#: These may stand in any folder, and then hold for that folder.
_FILES = (
    *FILE_NAMES,
    *(".claude/CLAUDE.md", ".gemini/GEMINI.md", ".codex/AGENTS.md", ".agents/AGENTS.md"),
    *(".cursorrules", ".clinerules", ".windsurfrules", ".github/copilot-instructions.md"),
    *("BUGBOT.md", ".cursor/BUGBOT.md", ".coderabbit.yaml", ".coderabbit.yml"),
    *(".gemini/styleguide.md", ".junie/guidelines.md"),
)
_RULE_FOLDERS = (
    *(".claude/rules", ".cursor/rules", ".github/instructions", ".clinerules"),
    *(".windsurf/rules", ".roo/rules", ".kiro/steering", ".ruler"),
)
_RULE_SUFFIXES = (".md", ".mdc", ".txt")
_INSTRUCTION_FILE = re.compile(
    rf"(.*?/)??(?:{'|'.join(map(re.escape, _FILES))}"
    rf"|(?:{'|'.join(map(re.escape, _RULE_FOLDERS))})/.+"
    rf"(?:{'|'.join(map(re.escape, _RULE_SUFFIXES))}))"
)
#: In any case. Below the root, `gemini.md` or `agents.md` is a page of a manual.
_AT_THE_ROOT = {name.lower() for name in FILE_NAMES}

_LINK_DEPTH = 2
#: Characters on each side of a file's name that say what it is for.
_NEAR = 80
_NAMED_FILE = re.compile(r"(?<![^\s(<`*\[\"'])([\w./%-]{1,200}\.mdc?)\b")
_OBEY = re.compile(r"\b(?:follow|obey|conform|adhere|comply|abide|enforce)\b", re.I)
_CONSULT = re.compile(r"\b(?:read|see|consult|check|refer|follow\w*|lives?|(?:is|are) in)\b", re.I)
_OF_RULES = re.compile(
    r"(?<![a-z])(?:rules|guidelines|conventions|standards|style ?guide|agent.?docs)(?![a-z])", re.I
)


class RuleFile(NamedTuple):
    source: str
    folder: str
    """The folder that it holds for, such as `api/`. Empty for the whole project."""
    text: str


def rule_files(root: Path, problems: list[str]) -> Iterator[RuleFile]:
    """The root's come first, and linked files last."""
    waiting = [(name, folder, 0) for name, folder in _instruction_files(root)]
    # A link to another instruction file must not widen the folder that it holds for.
    own_folder = {inside(root, name) for name, _, _ in waiting}
    read: set[tuple[Path, str]] = set()
    for name, folder, depth in waiting:
        for path, text in with_imports(root, name, problems):
            if not text or {(path, folder), (path, "")} & read:
                continue
            read.add((path, folder))
            yield RuleFile(clean(path.relative_to(root).as_posix()), folder, text)
            for linked in _followed(root, path, text, depth) if depth < _LINK_DEPTH else ():
                if linked not in own_folder:
                    waiting.append((linked.relative_to(root).as_posix(), folder, depth + 1))


def _followed(root: Path, path: Path, text: str, depth: int) -> Iterator[Path]:
    """The files that a text says to follow, or to read for their rules. Other links are docs."""
    folder = path.parent.relative_to(root).as_posix()
    is_index = depth and path.stem.lower() in ("index", "readme") and folder not in (".", "docs")
    prose = "\n".join(line for line, in_code in visible_lines(text) if not in_code)
    lead_in = ""
    for block in re.split(r"\n\s*\n|\n(?=\s*(?:[-*+|#]|\d+\.))", prose):
        is_item = block.lstrip().startswith(("-", "* ", "+", "|")) or block.lstrip()[:1].isdigit()
        for sentence in re.split(r"(?<=[.!?])\s", block):
            said = f"{lead_in if is_item else ''} {sentence}"
            for name in _NAMED_FILE.finditer(said, len(said) - len(sentence)):
                before = said[max(name.start() - _NEAR, 0) : name.start()]
                near = before + said[name.start() : name.end() + _NEAR]
                is_binding = _OBEY.search(before) or (
                    _OF_RULES.search(near) and _CONSULT.search(near)
                )
                places = (inside(root, f"{x}/{unquote(name[1])}") for x in (path.parent, root))
                found = next((place for place in places if place and is_prose(place)), None)
                if found and (is_binding or (is_index and found.is_relative_to(path.parent))):
                    yield found
        if not is_item:
            lead_in = sentence if block.rstrip().endswith(":") else ""


def _instruction_files(root: Path) -> list[tuple[str, str]]:
    """Each file's path, and the folder that it holds for."""
    listed = {
        name: match[1] or ""
        for name in list_files(root)[0]
        if (match := _INSTRUCTION_FILE.fullmatch(name))
        and DEPENDENCY_FOLDERS.isdisjoint(PurePosixPath(name).parts)
    }
    # Git often ignores these, so they are also looked for by name.
    found: dict[str, str] = {}
    for folder in sorted({"", *listed.values()}):
        # Asking for a name would find `gemini.md` as `GEMINI.md` where the disk ignores case.
        present = _entries(root / folder)
        names = [x for x in _FILES if x.split("/")[0] in present]
        names += [x for x in present if not folder and x.lower() in _AT_THE_ROOT]
        names = [folder + x for x in names if os.path.lexists(root / folder / x)]
        for rules in _RULE_FOLDERS:
            names += _in_folder(root, folder + rules, set())
        found |= dict.fromkeys(names, folder)
    return sorted((found | listed).items(), key=lambda item: item[1])


def _in_folder(root: Path, name: str, seen: set[Path]) -> Iterator[str]:
    """Linked folders are followed while they stay in the project."""
    folder = inside(root, name)
    if folder is None or folder in seen:
        return
    seen.add(folder)
    for entry in _entries(folder):
        if entry.lower().endswith(_RULE_SUFFIXES):
            yield f"{name}/{entry}"
        else:
            yield from _in_folder(root, f"{name}/{entry}", seen)


def _entries(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(entry.name for entry in folder.iterdir())
    return []
