"""What a trigger reads: which files, whether their comments, and which lines and statement."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from ldd_mcp.diff.change import Change, NumberedLine, split_lines
from ldd_mcp.diff.file_kinds import Brief, is_prose, is_test, language_of
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.globs import path_matches
from ldd_mcp.lessons.triggers.patterns import (
    CutOff,
    InvalidPattern,
    Limit,
    Searchable,
    reads_across,
    spans,
)
from ldd_mcp.lessons.triggers.source import GAP, Source, Span, Statement, blanked, guessed_spans

#: For a `bad` example.
_LOOKS_LIKE_CODE = (
    r"[={}]|\w['\"]: |\w[(\[]|\w[._]\w|::|->|;\s*$|</?\w|\s--?[a-z]|\w: \w+\s*[,)]|\) *:|^\s*[@#]"
    r"|^\s*(?:import|from|use|using|return|raise|throw|except|assert|def|class|global|goto|var)\b"
)
#: For the pattern of a lesson that has none: a call, an attribute, an assignment or an import.
_SEEKS_CODE = r"\\\(|\w\\\.|(?<![?<])=|\bimport\b|\\bimport"
_SEEKS_COMMENTS = r"TODO|FIXME|#|//|/\\\*|<!--"
_DOCS = r"(?:^|/)(?:docs?|documentation)(?:/[*/]*)?$"
_ALLOWED = r"\s*allow\s+([\w-]+(?:[,\s]+[\w-]+)*)"

#: A hook reads a file again to count each lesson's findings, and parsing is most of that.
_shared_source = lru_cache(maxsize=1)(Source)


def reads(lesson: Lesson) -> str:
    """`code` or `text`: as the lesson says, or else as its example and its places show."""
    if lesson.reads:
        return lesson.reads
    places = [each for each in (*lesson.files, *lesson.paths) if not each.startswith("!")]
    names = (
        name for each in places for name in re.sub("[{,]", " .", each).replace("}", "").split()
    )
    if any(is_prose(name) or re.search(_DOCS, name) for name in names):
        return "text"
    return "code" if lesson.when and _is_about_code(lesson.when, lesson.bad) else "text"


def passes_over(lesson: Lesson, change: Change) -> bool:
    """Whether a `when` leaves a file alone although it is within `paths`."""
    path = change.path
    if is_prose(path) and reads(lesson) == "code":
        return True
    naming = [g for g in lesson.paths if not g.startswith("!") and path_matches(path, [g])]
    if path in naming:
        return False
    if is_test(path) and _is_for_other_code(lesson) and not any(map(_names_tests, naming)):
        return True
    # A glob names generated files if git would call the glob itself one, as it does `gen/*`.
    suffix = path.rpartition(".")[2]
    probes = (
        probe for g in naming for probe in (g, f"{g}.{suffix}", f"{g.rstrip('/')}/*.{suffix}")
    )
    return change.generated(path) and not any(map(change.generated, probes))


def allowed_ids(line: str) -> list[str]:
    """The words after each `ldd: allow` in a line."""
    found = (re.match(_ALLOWED, part) for part in line.split("ldd:")[1:])
    return [name for each in found if each for name in re.sub(",|--", " ", each[1]).split()]


class Breach(NamedTuple):
    line: NumberedLine
    allowed: bool
    twin: int
    """Its place among the file's lines that read the same, of which the new count as the last."""


class _Placed(NamedTuple):
    """A change's lines as rows of the text that is known."""

    source: Source
    numbers: dict[int, int]
    """The line number of each added row."""
    new: set[int]
    """The added rows, without those that only moved sideways or got other line ends."""
    removed: list[tuple[int | None, str]]
    """The row that follows each line that is really gone, if that is known."""
    row_numbers: Sequence[int]


class _Compliance(NamedTuple):
    """How much of a statement `unless` has to read to find that `good` complies."""

    bodies: bool
    comments: bool


class Reading:
    """One change, with what is worked out about it shared by all lessons."""

    def __init__(self, change: Change) -> None:
        self._change = change

    def breaches(self, lesson: Lesson, limit: Limit) -> list[Breach]:
        """One for each line at which the trigger fires, in order."""
        placed = self._placed
        source = placed.source
        found = self._matches(lesson, limit, source.text)
        if found and reads(lesson) == "code":
            rows = {source.row_of(start) for start, _ in found}
            found = [
                s for s in self._matches(lesson, limit, self._code) if source.row_of(s[0]) in rows
            ]
        if found and lesson.unless:
            found = self._not_complying(lesson, found, limit)
        # A line is allowed only if each of its matches is.
        allowed: dict[int, bool] = {}
        for start, _ in found:
            limit.check()
            row = source.row_of(start)
            allowed[row] = allowed.get(row, True) and self._allows_at(lesson.id, start)
        breaches, seen = [], Counter[str]()
        for row in sorted(allowed):
            line = placed.numbers.get(row, placed.row_numbers[row]), source.lines[row]
            if not self._brief.holds(line):
                seen[text := line[1].strip()] += 1
                breaches.append(Breach(line, allowed[row], self._twins[text] - seen[text]))
        return breaches

    def allows(self, lesson_id: str, number: int) -> bool:
        """Whether `ldd: allow ID` covers the added line with this number."""
        rows = [row for row, its_number in self._placed.numbers.items() if its_number == number]
        return any(self._allows_at(lesson_id, self._placed.source.starts[row]) for row in rows)

    @cached_property
    def _brief(self) -> Brief:
        return Brief(self._placed.source.text)

    @cached_property
    def _twins(self) -> Counter[str]:
        return Counter(line.strip() for line in self._placed.source.lines)

    @cached_property
    def _code(self) -> str:
        source = self._placed.source
        if self._change.path:
            return source.code
        return blanked(source.text, guessed_spans(source.text, "comment"))

    @cached_property
    def _placed(self) -> _Placed:
        change = self._change
        new, gone = _really_changed(change)
        lines = split_lines(change.text() or "")
        if lines and (rows := _rows_of(change.added, lines)) is not None:
            source = _shared_source(tuple(lines), language_of(change.path))
            # A notebook's numbers are those of its JSON, and some clients give none.
            exact = not change.path.endswith(".ipynb") and all(
                its_rows == [number - 1]
                for (number, _), its_rows in zip(change.added, rows, strict=True)
            )
            removed = [(n - 1 if exact and n else None, text) for n, text in gone]
            row_numbers: Sequence[int] = range(1, len(lines) + 1)
        else:
            lines, row_numbers, rows = _fragment(change)
            source = Source(lines)
            removed = [(bisect_left(row_numbers, n) if n else None, text) for n, text in gone]
        numbers = {
            row: line[0] for line, found in zip(change.added, rows, strict=True) for row in found
        }
        return _Placed(source, numbers, {r for i in new for r in rows[i]}, removed, row_numbers)

    def _matches(self, lesson: Lesson, limit: Limit, text: str) -> list[Span]:
        """Those that touch the change, or all if it removed what `unless` looks for."""
        placed = self._placed
        starts = placed.source.starts
        across = reads_across(lesson.when)
        if self._withdrawn(lesson, limit):
            return spans(lesson.when, text, limit, across)
        if across:
            return list(filter(self._is_touched, spans(lesson.when, text, limit, across)))
        rows = sorted(placed.new)
        lines = Searchable([text[starts[row] : starts[row + 1] - 1] for row in rows])
        return [
            (starts[rows[index]] + start, starts[rows[index]] + end)
            for index, start, end in lines.places(lesson.when, limit)
        ]

    def _is_touched(self, match: Span) -> bool:
        placed = self._placed
        source, (start, end) = placed.source, match
        if GAP in source.text[start:end]:
            return False
        first, last, beyond = map(source.row_of, (start, max(start, end - 1), end))
        return not placed.new.isdisjoint(range(first, last + 1)) or any(
            row is not None and first < row <= beyond for row, _ in placed.removed
        )

    def _withdrawn(self, lesson: Lesson, limit: Limit) -> list[int | None]:
        """The places of the removed lines that showed compliance."""
        removed = self._placed.removed
        if not lesson.unless or not removed:
            return []
        found = Searchable([text for _, text in removed]).places(lesson.unless, limit)
        return [removed[index][0] for index, _, _ in found]

    def _not_complying(self, lesson: Lesson, found: list[Span], limit: Limit) -> list[Span]:
        source = self._placed.source
        language = language_of(self._change.path) if source.root else None
        compliance = _compliance(lesson.when, lesson.unless, lesson.good, language)
        added = "\n".join(text for _, text in self._change.added)
        in_file = bool(spans(lesson.unless, added, limit, reads_across(lesson.unless)))
        if compliance is None:
            return [] if in_file else list(filter(self._is_touched, found))
        withdrawn = self._withdrawn(lesson, limit)
        complies = cache(lambda each: _complies(source, each, lesson.unless, compliance, limit))
        standing = []
        for match in found:
            limit.check()
            statement = source.statement(match[0])
            first, last = source.row_of(statement.start), source.row_of(statement.end)
            # A body may have lost its last line.
            last += bool(compliance.bodies and statement.bodies)
            lost = any(row is None or first <= row <= last for row in withdrawn)
            if not (self._is_touched(match) or (lost and statement.whole)):
                continue
            if not complies(statement) and (statement.whole or not in_file):
                standing.append(match)
        return standing

    def _allows_at(self, lesson_id: str, offset: int) -> bool:
        source = self._placed.source
        row = source.row_of(offset)
        if lesson_id in allowed_ids(source.lines[row]):
            return True
        if not lesson_id or lesson_id not in source.text:
            return False
        statement = source.statement(offset)
        # A comment after an opening brace is still about the line that it is on.
        bodies = [
            (min(source.end_of_row(start), end) if source.text[start] == "{" else start, end)
            for start, end in statement.bodies
        ]
        own = _excerpt(source.text, statement.start, source.end_of_row(statement.end), bodies)
        above = [*self._comments_above(row), *self._comments_above(source.row_of(statement.start))]
        return any(lesson_id in allowed_ids(line) for line in [*own.split("\n"), *above])

    def _comments_above(self, row: int) -> Iterator[str]:
        lines = self._placed.source.lines
        while (row := row - 1) >= 0 and re.match(
            r"\s*(?:#|//|/\*|\{/\*|\*|--|<!--|;|$)", lines[row]
        ):
            yield lines[row]


@lru_cache(maxsize=4096)
def _is_about_code(when: str, bad: str) -> bool:
    if not bad:
        return bool(re.search(_SEEKS_CODE, when)) and not re.search(_SEEKS_COMMENTS, when)
    if re.search("TODO|FIXME", when):
        return False
    text = "\n".join(split_lines(bad))
    code = blanked(text, guessed_spans(text, "comment"))
    try:
        found, in_code = (spans(when, each, Limit(), reads_across(when)) for each in (text, code))
    except (InvalidPattern, CutOff):
        return False
    if not found or len(in_code) < len(found):
        return False
    start, end = in_code[0]
    # Plain words in a string show a rule about wording or a secret, which holds in comments too.
    in_string = any(left < start and end < right for left, right in guessed_spans(code, "string"))
    if in_string and re.fullmatch(r"[\w '-]+", code[start:end]):
        return False
    return bool(re.search(_LOOKS_LIKE_CODE, code, re.MULTILINE))


def _is_for_other_code(lesson: Lesson) -> bool:
    code = [name for name in lesson.files if not is_prose(name)]
    is_warning = lesson.severity != "block" and not lesson.is_requirement
    return is_warning and bool(code) and not any(is_test(n) or is_test(f"{n}/") for n in code)


def _names_tests(glob: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?:test|spec|e2e|conftest)|Test|__mocks__", glob))


def _really_changed(change: Change) -> tuple[list[int], list[NumberedLine]]:
    """The indexes of the added lines and the removed lines, less those that pair off.

    A line pairs with one that differs only in the space around it. An identical one must also be
    in the same place, where only its line end can have changed: elsewhere, it has moved.
    """
    waiting: defaultdict[str, list[NumberedLine]] = defaultdict(list)
    for line in reversed(change.removed):
        waiting[line[1].strip()].append(line)
    new, run_start, previous = [], 0, -2
    for index, (number, text) in enumerate(change.added):
        run_start, previous = (run_start if number <= previous + 1 else number), number
        twins = waiting.get(text.strip(), [])
        for at in range(len(twins) - 1, max(len(twins) - 50, -1), -1):
            if twins[at][1] != text or run_start <= twins[at][0] <= number:
                del twins[at]
                break
        else:
            new.append(index)
    return new, [line for lines in waiting.values() for line in lines]


def _rows_of(added: Sequence[NumberedLine], lines: Sequence[str]) -> list[list[int]] | None:
    """The rows that each added line may be. None if the text is not that of this change."""
    if all(number and lines[number - 1 : number] == [text] for number, text in added):
        return [[number - 1] for number, _ in added]
    by_text: defaultdict[str, list[int]] = defaultdict(list)
    for row, line in enumerate(lines):
        by_text[line].append(row)
    # Blank and other common lines would claim the whole file.
    rows = [by_text[text][:50] if text.strip() else [] for _, text in added]
    return rows if all(text in by_text for _, text in added) else None


def _fragment(change: Change) -> tuple[list[str], list[int], list[list[int]]]:
    """The lines that a diff shows, their numbers, and the rows of those that it adds."""
    shown = [*change.added, *change.context]
    lines: list[str] = []
    numbers: list[int] = []
    rows: list[list[int]] = [[] for _ in shown]
    for index in sorted(range(len(shown)), key=lambda index: shown[index][0]):
        number, text = shown[index]
        if numbers and number > numbers[-1] + 1:
            lines.append(GAP)
            numbers.append(numbers[-1] + 1)
        rows[index].append(len(lines))
        lines.append(text)
        numbers.append(number)
    return lines or [""], numbers or [0], rows[: len(change.added)]


@lru_cache(maxsize=1024)
def _compliance(when: str, unless: str, good: str, language: str | None) -> _Compliance | None:
    """None unless `good` complies within each statement that `when` matches."""
    lines, limit = split_lines(good), Limit()
    source = Source(lines, language)
    found = spans(when, source.text, limit, reads_across(when))
    statements = [source.statement(start) for start, _ in found]
    # An example that cannot be parsed does not show whether bodies or comments are needed.
    for bodies in (False, True) if source.root else (True,):
        for comments in (False, True) if source.root else (True,):
            way = _Compliance(bodies, comments)
            if found and all(_complies(source, each, unless, way, limit) for each in statements):
                return way
    return None


def _complies(
    source: Source, statement: Statement, unless: str, way: _Compliance, limit: Limit
) -> bool:
    start, end = statement.start, statement.end
    # The indentation before it, and a comment or a `;` after it, are its own.
    line_start, line_end = source.starts[source.row_of(start)], source.end_of_row(end)
    start = start if source.text[line_start:start].strip() else line_start
    end = end if source.code[end:line_end].strip(" \t;,") else line_end
    text = source.text if way.comments else source.code
    own = _excerpt(text, start, end, () if way.bodies else statement.bodies)
    # A formatter may break the line anywhere within what the pattern looks for.
    unwrapped = re.sub(r"(?<=[(\[]) | (?=[.)\]])", "", " ".join(own.split()))
    return bool(
        spans(unless, f"{own}\n{unwrapped}" if "\n" in own else own, limit, reads_across(unless))
    )


def _excerpt(text: str, start: int, end: int, without: Sequence[Span]) -> str:
    return blanked(text[start:end], [(left - start, right - start) for left, right in without])
