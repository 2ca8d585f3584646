"""Making a candidate of each rule in a project's instruction files, and in the user's own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ldd_mcp.clients.client import all_clients
from ldd_mcp.instructions import MARK_LENGTH, digest, opening_mark, read_rules, visible_lines
from ldd_mcp.learn.candidate import Candidate, key_of
from ldd_mcp.learn.markdown_rules import LONGEST_RULE, Rule, is_label, rules_in
from ldd_mcp.learn.rule_files import RuleFile, rule_files
from ldd_mcp.learn.rule_scopes import scoped_parts
from ldd_mcp.masking.mask import mask, mask_words
from ldd_mcp.project import Project
from ldd_mcp.text import clean, clip, one_line

#: Characters. Only a code block takes a rule past `LONGEST_RULE`.
_LONGEST_TEXT = 2 * LONGEST_RULE
_LONGEST_HEADING, _LONGEST_CONTEXT = 160, 400
#: A line of an index of memories. The file that it names is read too.
_INDEX_LINE = re.compile(r"\[[^\]]*\]\([^):]*\.md\)")
#: A short last sentence that only opens a list, whose items have it as their context.
_LEAD_IN = re.compile(r"(?<=[\w`)]{2}[.!?])\s+[A-Z][\w ,'-]{0,50}:\Z")


def instruction_candidates(
    root: Path, problems: list[str], read: list[str] | None = None
) -> list[Candidate]:
    """In reading order. A rule that several files state is offered once. `read` gets the files."""
    found: dict[str, Candidate] = {}
    for file in rule_files(root, problems):
        if read is not None and file.source not in read:
            read.append(file.source)
        for candidate in _in_file(file, problems):
            first = found.setdefault(key_of(candidate.id), candidate)
            if first is not candidate:
                found[key_of(candidate.id)] = _merged(first, candidate)
    return list(found.values())


def personal_candidates(project: Project, problems: list[str], read: list[str]) -> list[Candidate]:
    """From what clients keep outside the project. Ids name no file, since lessons get shared."""
    found: dict[str, Candidate] = {}
    for client in all_clients():
        for path, everywhere in client.personal_notes(project.root):
            if not (text := read_rules(path, problems)):
                continue
            name = clean(str(path)).replace(str(Path.home()), "~", 1)
            read.append(name)
            for each in _in_file(RuleFile(name, "", text), problems):
                if not _INDEX_LINE.match(each.text):
                    key = f"u_{digest(each.text)}"
                    found.setdefault(key, replace(each, id=key, scope="user" if everywhere else ""))
    return list(found.values())


def _in_file(file: RuleFile, problems: list[str]) -> Iterator[Candidate]:
    marks = [opening_mark(line) for line, _ in visible_lines(file.text)]
    for globs, body in scoped_parts(file.source, file.text, problems):
        paths = [_within(file.folder, glob) for glob in globs or ["*"]] if file.folder else globs
        # Masked before it is cut, or a secret could be parted from the line that marks it.
        for rule in rules_in("\n".join(mask_words(body.split("\n"), "\n"))):
            words = clip(mask(clean(rule.text)), _LONGEST_TEXT)
            yield Candidate(
                f"{file.source}#{_mark_of(rule, marks)}{digest(words, MARK_LENGTH)}",
                "instruction",
                file.source,
                _LEAD_IN.sub("", words),
                min(rule.line, len(marks)),
                _context(rule, file.source),
                tuple(mask(clean(path)) for path in paths),
            )


def _context(rule: Rule, source: str) -> str:
    headings = (each for each in rule.context if each not in ("", PurePosixPath(source).name))
    context = " > ".join(one_line(_shortened(mask(clean(each)))) for each in headings)
    return context if len(context) <= _LONGEST_CONTEXT else f"…{context[-_LONGEST_CONTEXT:]}"


def _shortened(heading: str) -> str:
    """The end is kept, since that is where a lead-in says what its list means."""
    heading, half = " ".join(heading.split()), _LONGEST_HEADING // 2
    return heading if len(heading) <= _LONGEST_HEADING else f"{heading[:half]}…{heading[-half:]}"


def _mark_of(rule: Rule, marks: list[str]) -> str:
    """The mark of a rule's first line. A label such as "Naming:" could be in any file."""
    lines = rule.text.split("\n")
    if is_label(lines[0]) and (mark := opening_mark(max(lines, key=len))) in marks:
        return mark
    return marks[min(rule.line, len(marks)) - 1]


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
