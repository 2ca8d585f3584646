"""What a fresh skeptic is given. A large change makes several packets, each with its own rules.

Nothing is stored: the same change and rules give the same packets, with the same ids.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from ldd_mcp import guides
from ldd_mcp.diff.change import Change
from ldd_mcp.diff.file_kinds import is_own_file
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.quoting import inline, quote
from ldd_mcp.lessons.triggers.firing import Finding
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.unchecked import Unchecked, describe, skipped
from ldd_mcp.masking.mask import mask
from ldd_mcp.review.excerpt import LONGEST_LINE, Row, rows_of, shown_path
from ldd_mcp.review.rules import Rules
from ldd_mcp.text import Json, pluralize, take_within

#: Characters of rules and change in one packet. Two fifths are for rules.
ROOM = 50_000
_RULE_SHOWN, _EXAMPLE_SHOWN, _PATHS_SHOWN = 3000, 160, 200
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum", "*/go.sum")
#: These hold secrets of any shape, which masking could miss.
_ENV_FILES = (".env", "*/.env", ".env.*", "*/.env.*", "!*.example", "!*.sample", "!*.template")
HEADING = "# ldd-mcp review packet "
_OWN_OUTPUT = re.compile(
    rf'\A{HEADING}|"packet"\s*:\s*"[0-9a-f]{{12}}"'
    r'|\A(?:```\w*)?\s*\{\s*"breaches"\s*:\s*\[\s*(?:\]|\{\s*"lesson_id")'
)


@dataclass
class Packet:
    files: dict[str, list[Row]] = field(default_factory=dict)
    rules: list[Lesson] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """The triggers' findings whose line and rule are both here."""
    rules_left_out: int = 0

    @cached_property
    def sections(self) -> dict[str, str]:
        return {
            "rules": "\n".join(map(rule_line, self.rules)),
            "change": "\n".join(line for file in self.files.items() for line in _file_lines(*file)),
            "findings": "\n".join(map(_finding_line, self.findings)),
        }

    @cached_property
    def id(self) -> str:
        """A digest of the sections, so that none of them can hold it and forge a heading."""
        return hashlib.blake2b(repr(self.sections).encode(), digest_size=6).hexdigest()

    @property
    def charge(self) -> str:
        charge = guides.sections("reviewing-changes/references/roles.md")["Skeptic"]
        return guides.fill(charge, packet=self.id)

    def material(self, notes: Sequence[str] = ()) -> str:
        """Notes name files, so they too come before the end."""
        parts = (f"=== {self.id} {name}\n{text or 'None.'}" for name, text in self.sections.items())
        return "\n\n".join([*parts, *notes, f"=== {self.id} end"])


class Packets:
    def __init__(
        self, changes: Sequence[Change], findings: Sequence[Finding], rules: Rules, room: int = ROOM
    ) -> None:
        self.rules = rules
        self.changes = {change.path: change for change in changes}
        self.rows: dict[str, list[Row]] = {}
        self._passed_over: list[Unchecked] = []
        self._flagged: dict[str, dict[int, list[Finding]]] = defaultdict(dict)
        for finding in findings:
            if finding.text.strip() and finding.lesson_id in rules.by_id:
                self._flagged[finding.path].setdefault(finding.line, []).append(finding)
        for change in changes:
            self._read(change)
        self.parts = list(self._split(room * 3 // 5))
        for part in self.parts:
            self._choose_rules(part, room * 2 // 5)

    def _read(self, change: Change) -> None:
        path, why = change.path, change.unreadable
        if is_own_file(path) or not any(
            path_matches(path, rule.paths) for rule in self.rules.by_id.values()
        ):
            return
        is_generated = path_matches(path, _LOCK_FILES) or change.generated(path)
        if path_matches(path, _ENV_FILES):
            why = "it may hold secrets"
        elif is_generated and path not in self._flagged:
            why = "generated or vendored"
        elif change.added or change.removed:
            rows = rows_of(change, self._flagged.get(path, ()))
            # A log of several commits may change one file more than once.
            self.rows.setdefault(path, []).extend(rows)
            if any(len(row.safe) > LONGEST_LINE and row.sign != " " for row in rows):
                why = f"of its long lines, only the first {LONGEST_LINE:,} characters fit"
        elif not why:
            why = "only its name changed" if change.moved_from else "no line of it changed"
        if why:
            self._passed_over.append(Unchecked("", "not shown", path, why))

    def _split(self, room: int) -> Iterator[Packet]:
        part, left = Packet(), room
        for path, rows in self.rows.items():
            flagged = self._flagged.get(path, {})
            sizes = [
                len("\n".join([str(row), *map(_finding_line, flagged.get(row.number, ()))])) + 1
                for row in rows
            ]
            # A file is split only if no packet could hold it.
            if part.files and left < sum(sizes) + len(path) <= room:
                yield part
                part, left = Packet(), room
            for row, size in zip(rows, sizes, strict=True):
                if part.files and size > left:
                    yield part
                    part, left = Packet(), room
                left -= size + (0 if path in part.files else len(path))
                part.files.setdefault(path, []).append(row)
        yield part

    def _choose_rules(self, part: Packet, room: int) -> None:
        visible = [
            finding
            for path, rows in part.files.items()
            for row in rows
            for finding in self._flagged.get(path, {}).get(row.number, ())
            if finding.text.strip() in row.text and len(row.safe) <= LONGEST_LINE
        ]
        texts = {
            path: "\n".join(row.safe[:LONGEST_LINE] for row in rows if row.sign != " ")
            for path, rows in part.files.items()
        }
        ranked = self.rules.ranked(texts, {finding.lesson_id for finding in visible})
        part.rules = take_within(ranked, room, lambda rule: len(rule_line(rule)) + 1)
        part.rules_left_out = len(ranked) - len(part.rules)
        shown = {rule.id for rule in part.rules}
        part.findings = [each for each in dict.fromkeys(visible) if each.lesson_id in shown]

    def left_out(self, parts: Sequence[Packet]) -> list[Unchecked]:
        """What a skeptic of these parts does not see."""
        notes = list(self._passed_over)
        if most := max((part.rules_left_out for part in parts), default=0):
            rules = pluralize(most, "less likely rule")
            notes.append(skipped(f"The skeptic was not shown {rules}, for lack of room."))
        if not self.rules.by_id:
            notes.append(skipped("There is no lesson or instruction file to judge by."))
        return notes

    def as_text(self, number: int) -> str:
        part = self.parts[number - 1]
        heading = f"{HEADING}{number} of {len(self.parts)}"
        notes = [f"Left out: {inline(note, LONGEST_LINE)}" for note in self.notes(number)]
        return "\n\n".join([heading, part.charge, part.material(notes)])

    def as_json(self, number: int) -> Json:
        part = self.parts[number - 1]
        return {
            "packet": part.id,
            "part": number,
            "parts": len(self.parts),
            "charge": part.charge,
            "rules": [{"id": rule.id, "text": _rule_text(rule)} for rule in part.rules],
            "change": part.sections["change"],
            "findings": [
                {"lesson_id": each.lesson_id, "path": shown_path(each.path), "line": each.line}
                for each in part.findings
            ],
            "left_out": self.notes(number),
        }

    def summary(self, number: int) -> str:
        part = self.parts[number - 1]
        if not part.rules:
            return f"Part {number} of {len(self.parts)} has nothing to judge, and needs no skeptic."
        holds = f"{pluralize(len(part.files), 'file')} and {pluralize(len(part.rules), 'rule')}"
        return f"Part {number} of {len(self.parts)}: {holds}."

    def notes(self, number: int) -> list[str]:
        notes = describe(self.left_out([self.parts[number - 1]]))
        if (count := len(self.parts)) > 1:
            notes.append(
                f"The rest of the change. This is part {number} of {count}, and each of the "
                "others needs a skeptic too: see --part."
            )
        return notes


def is_packet_or_verdicts(change: Change) -> bool:
    return bool(_OWN_OUTPUT.search("\n".join(text[:200] for _, text in islice(change.added, 5))))


def rule_line(rule: Lesson) -> str:
    line = f"- {shown_path(rule.id)} “{_rule_text(rule)}”"
    if rule.paths:
        line += f" Only in {quote(', '.join(rule.paths), _PATHS_SHOWN)}."
    if rule.bad and rule.good and max(len(rule.bad), len(rule.good)) <= _EXAMPLE_SHOWN:
        line += f" Bad: {quote(rule.bad, _EXAMPLE_SHOWN)} Good: {quote(rule.good, _EXAMPLE_SHOWN)}"
    return line


def _rule_text(rule: Lesson) -> str:
    return inline(mask(rule.text or rule.thesis), _RULE_SHOWN)


def _finding_line(finding: Finding) -> str:
    return f"- {finding.lesson_id} at {shown_path(finding.path)}:{finding.line}"


def _file_lines(path: str, rows: Sequence[Row]) -> Iterator[str]:
    yield f"File: {shown_path(path)}"
    last = rows[0].number
    for row in rows:
        if row.number > last + 1:
            yield "…"
        last = row.number
        yield str(row)
