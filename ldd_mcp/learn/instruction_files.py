"""Finding a project's instruction files, and making a candidate of each rule in them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ldd_mcp.files import inside
from ldd_mcp.instructions import MARK_LENGTH, opening_mark, visible_lines, with_imports
from ldd_mcp.learn import front_matter
from ldd_mcp.learn.candidate import Candidate, digest, key_of
from ldd_mcp.learn.markdown_rules import LONGEST_RULE, Rule, is_label, rules_in
from ldd_mcp.masking.mask import mask
from ldd_mcp.project_files import DEPENDENCY_FOLDERS, list_files
from ldd_mcp.text import clean, clip, one_line

#: These may stand in any folder, and then hold for that folder.
_FILES = (
    *("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md"),
    *("GEMINI.md", ".gemini/GEMINI.md", ".cursorrules", ".github/copilot-instructions.md"),
)
_RULE_FOLDERS = (".claude/rules", ".cursor/rules", ".github/instructions")
_INSTRUCTION_FILE = re.compile(
    rf"(.*?/)??(?:{'|'.join(map(re.escape, _FILES))}"
    rf"|(?:{'|'.join(map(re.escape, _RULE_FOLDERS))})/.+\.mdc?)",
    re.IGNORECASE,
)
#: Characters. Only a code block takes a rule past `LONGEST_RULE`.
_LONGEST_TEXT = 2 * LONGEST_RULE
_LONGEST_HEADING, _LONGEST_CONTEXT = 160, 400


def instruction_candidates(root: Path, problems: list[str]) -> list[Candidate]:
    """In reading order. A rule that several files state is offered once."""
    found: dict[str, Candidate] = {}
    read: set[tuple[Path, str]] = set()
    for name, folder in _instruction_files(root):
        for path, text in with_imports(root, name, problems):
            if (path, folder) in read:
                continue
            read.add((path, folder))
            source = clean(path.relative_to(root).as_posix())
            for candidate in _in_file(clean(name), source, folder, text):
                first = found.setdefault(key_of(candidate.id), candidate)
                if first is not candidate:
                    found[key_of(candidate.id)] = _merged(first, candidate)
    return list(found.values())


def _in_file(loaded_as: str, source: str, folder: str, text: str) -> Iterator[Candidate]:
    globs, body = front_matter.split(text)
    paths = tuple(_within(folder, glob) for glob in globs or ["*"]) if folder else globs
    marks = [opening_mark(line) for line, _ in visible_lines(text)]
    for rule in rules_in(body):
        words = clip(mask(clean(rule.text)), _LONGEST_TEXT)
        headings = (each for each in rule.context if each not in ("", PurePosixPath(source).name))
        context = " > ".join(one_line(mask(clean(each)), _LONGEST_HEADING) for each in headings)
        yield Candidate(
            f"{loaded_as}#{_mark_of(rule, marks)}{digest(words, MARK_LENGTH)}",
            "instruction",
            source,
            words,
            rule.line,
            context if len(context) <= _LONGEST_CONTEXT else f"…{context[-_LONGEST_CONTEXT:]}",
            tuple(mask(clean(path)) for path in paths),
        )


def _mark_of(rule: Rule, marks: list[str]) -> str:
    """The mark of a rule's first line. A label such as "Naming:" could be in any file."""
    lines = rule.text.split("\n")
    if is_label(lines[0]) and (mark := opening_mark(max(lines, key=len))) in marks:
        return mark
    return marks[rule.line - 1]


def _within(folder: str, glob: str) -> str:
    sign, glob = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    return sign + (glob if glob.startswith(folder) else folder + glob.lstrip("/"))


def _merged(first: Candidate, repeat: Candidate) -> Candidate:
    """The rule holds wherever either copy does."""
    paths = first.paths and repeat.paths and tuple(dict.fromkeys(first.paths + repeat.paths))
    context = first.context
    if repeat.source == first.source and repeat.context not in context:
        context = clip(f"{context}; also {repeat.context}", 2 * _LONGEST_CONTEXT)
    return replace(first, paths=paths, context=context)


def _instruction_files(root: Path) -> list[tuple[str, str]]:
    """Each file's path, and the folder that it holds for, such as `api/`. The root's come first."""
    listed = {
        name: match[1] or ""
        for name in list_files(root)[0]
        if (match := _INSTRUCTION_FILE.fullmatch(name))
        and DEPENDENCY_FOLDERS.isdisjoint(PurePosixPath(name).parts)
    }
    # Git often ignores these, so they are also looked for by name.
    found: dict[str, str] = {}
    for folder in sorted({"", *listed.values()}):
        names = [folder + name for name in _FILES if os.path.lexists(root / folder / name)]
        for rules in _RULE_FOLDERS:
            names += _rule_files(root, folder + rules, set())
        found |= dict.fromkeys(names, folder)
    return sorted((found | listed).items(), key=lambda item: item[1])


def _rule_files(root: Path, name: str, seen: set[Path]) -> Iterator[str]:
    """Linked folders are followed while they stay in the project."""
    folder = inside(root, name)
    if folder is None or folder in seen:
        return
    seen.add(folder)
    with suppress(OSError):
        for entry in sorted(folder.iterdir()):
            if entry.suffix.lower() in (".md", ".mdc"):
                yield f"{name}/{entry.name}"
            else:
                yield from _rule_files(root, f"{name}/{entry.name}", seen)
