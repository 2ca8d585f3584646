"""The lines of a lessons file, such as `.ldd/lessons.jsonl`, which a team commits.

A union merge leaves two lines for one lesson. So a line lists, under `was`, a digest of each value
that its fields have had. A value that the other line has had and moved on from gives way; two
values that do not know of each other are a conflict, which is named.

A line that `git revert` put back reads exactly like one that was never edited. Only the commits
tell the two apart, so they are read where a line is about to give way.
"""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple, TextIO

from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import decode
from ldd_mcp.jsonl import numbered_lines
from ldd_mcp.lessons import field_checks
from ldd_mcp.lessons.lesson import (
    FIELDS,
    STANDING,
    TRIGGER_FIELDS,
    Lesson,
    Source,
    exact_id,
    lesson_id,
    repeats,
    value_digest,
)
from ldd_mcp.text import Json, clean

MAX_BYTES = 64 * 2**20
#: For all of a file's triggers, which may all run away.
_PROVING_SECONDS = 2.0
#: What begins a comment, or the fence around a pasted block.
REMARKS = ("#", "//", "```")
_CONFLICT_MARKER = re.compile(r"([<=>|])\1{6}(?: |$)")
#: What a line says about its lesson's past, and not about the lesson.
_HISTORY = ("was", "revision", "restored", "retired")
_KNOWN = {"id", "task_type", "lesson", *_HISTORY, *FIELDS} - {"text"}


class Fault(NamedTuple):
    number: int
    """Of the line. 0 where `why` says what is meant."""
    why: str
    may_block: bool = False
    """Whether a lesson that blocks may have been lost by it."""

    def __str__(self) -> str:
        return f"line {self.number}, {self.why}" if self.number else self.why


@dataclass
class Line:
    lesson: Lesson
    data: Json
    """As written, with the fields that are unknown or could not be used."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The fault behind each field that could not be used."""
    conflicts: tuple[str, ...] = ()
    """The fields on which its `sides` disagree."""
    sides: Sequence["Line"] = ()
    """The lines that were merged into this one, if there were several."""

    def past(self, name: str) -> Counter[str]:
        return Counter(self.data.get("was", {}).get(name, "").split())

    def pasts(self) -> dict[str, Counter[str]]:
        return {name: self.past(name) for name in self.data.get("was", ())}

    @property
    def lost_block(self) -> bool:
        """Whether its author seems to have meant more than the warning that it is."""
        meant = str(self.data.get("severity") or "warn").lower()
        return self.lesson.severity != "block" and not meant.startswith("warn")

    @property
    def revision(self) -> int:
        return int(self.data.get("revision", 0))

    @property
    def turns(self) -> int:
        """Times retired or restored."""
        return int(2 * self.data.get("restored", 0) + self.lesson.retired)


@dataclass
class Contents:
    lines: dict[str, Line] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    """Bad lines and remarks, which an export keeps."""
    faults: list[Fault] = field(default_factory=list)
    """Why lines were skipped."""
    ours: bool = False
    """Whether it looks like a lessons file, and so may be rewritten."""

    @cached_property
    def doubled(self) -> dict[str, Line]:
        """The lines of which one side gives way to another."""
        return {id_: line for id_, line in self.lines.items() if _outdated(line)}

    def skipped(self) -> list[Fault]:
        """The `faults`, and those that cost only a part of a line."""
        return self.faults + [
            Fault(0, f"part of {id_}, {why}", line.lost_block)
            for id_, line in self.lines.items()
            if line.skipped
            for why in dict.fromkeys(line.skipped.values())
        ]


def read(path: Path, *, masked: bool = True, source: Source = "team") -> Contents:
    """Every sound line, and the faults of the rest. Callers share the result, so none may change
    it. See `read_field` for `masked`."""
    try:
        if not path.exists():
            return Contents()
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return _read(path, path.read_bytes(), masked, source)
        why = f"it is no file of up to {MAX_BYTES >> 20} MB"
    except OSError as error:
        why = f"it cannot be read ({error.strerror})"
    return Contents(faults=[Fault(0, f"all of it, as {why}.", may_block=True)])


def _read(path: Path, content: bytes, masked: bool, source: Source) -> Contents:
    contents = _parsed(content, masked, source)
    if source != "team" or not contents.doubled:
        return contents
    # Imported late: it starts git, and an export leaves no such lines.
    from ldd_mcp.lessons import team_history

    # A commit changes what the history shows, and leaves the file as it is.
    return _as_of(team_history.tips(path), path, content, masked)


@lru_cache(maxsize=8)
def _parsed(content: bytes, masked: bool, source: Source) -> Contents:
    return parse(content, masked, source)


@lru_cache(maxsize=8)
def _as_of(_tips: str | None, path: Path, content: bytes, masked: bool) -> Contents:
    contents = _parsed(content, masked, "team")
    return replace(contents, lines=contents.lines | _with_reverts(path, contents.doubled, masked))


def parse(content: bytes, masked: bool = True, source: Source = "team") -> Contents:
    contents = Contents()
    try:
        text = decode(content, "it")
    except LddError as error:
        text = decode(content)
        contents.faults.append(Fault(0, f"some letters, as {error}", "block" in text.lower()))
    found: dict[str, list[Line]] = {}
    for number, written in numbered_lines(text):
        if _CONFLICT_MARKER.match(written):
            repair = "Run `ldd-mcp export --lessons` to keep both sides."
            contents.faults.append(Fault(number, f"a merge conflict marker. {repair}"))
        elif written.startswith(REMARKS):
            contents.unread.append(written)
        else:
            try:
                line = _read_line(as_object(written), masked, source)
            except LddError as error:
                contents.faults.append(Fault(number, str(error), _may_hold_block(written)))
                contents.unread.append(written)
                continue
            if "id" not in line.data and line.lesson.id in found:
                line = _set_apart(line, found[line.lesson.id][0])
            found.setdefault(line.lesson.id, []).append(line)
            contents.ours = contents.ours or "id" in line.data or line.data.keys() <= _KNOWN
    contents.lines = {id_: merge(lines, masked=masked) for id_, lines in found.items()}
    # Hooks read unmasked, and have no time to compile every pattern.
    if masked:
        _prove_examples(contents.lines.values())
    return contents


def as_object(text: str) -> Json:
    try:
        data = field_checks.read_object(json.loads(text), "the line")
    except json.JSONDecodeError as error:
        cause = "ends in a comma" if text.endswith(",") else f"goes wrong at column {error.colno}"
        raise LddError(
            f"which is not valid JSON: it {cause}. Put one whole object on each line, and double "
            "each backslash."
        ) from None
    except (ValueError, RecursionError):
        raise LddError("which is not valid JSON. Mend or remove it.") from None
    if not data.keys() <= _KNOWN:
        data = {_known_as(name, data): value for name, value in data.items()}
    if "\\b" in text:
        # JSON reads a word boundary that was typed by hand as a backspace.
        patterns = (name for name in ("when", "unless") if isinstance(data.get(name), str))
        data |= {name: data[name].replace("\b", r"\b") for name in patterns}
    return data


def proven_again(lesson: Lesson) -> Lesson:
    """Whatever a file claims, only a trigger that its examples prove here can block."""
    # Imported late: few lessons are worth a hook's time to prove again.
    from ldd_mcp.lessons.triggers.trigger import may_block

    if may_block(lesson):
        return replace(lesson, proven=bool(lesson.when and lesson.bad and lesson.good))
    return replace(lesson, proven=False, severity="warn")


def merge(lines: Sequence[Line], *, masked: bool = True) -> Line:
    """The lines for one lesson, field by field. Their order makes no difference."""
    if len(lines) == 1:
        return lines[0]
    sides = sorted(lines, key=_precedence, reverse=True)
    data: Json = {}
    was, conflicts = {}, []
    for name in _names_in(sides):
        current = [a for a in sides if not any(_follows(b, a, name) for b in sides)] or sides
        if len({_digest_of(each, name) for each in current}) > 1:
            conflicts.append(name)
        # A field that only one side has is kept while the conflict stands.
        if holder := next((each for each in current if name in each.data), None):
            data[name] = holder.data[name]
        past: Counter[str] = Counter()
        for each in sides:
            past |= each.past(name)
        was[name] = past
    first = sides[0].lesson
    data |= {"id": first.id} | _history(
        was, max(x.revision for x in sides), max(x.turns for x in sides)
    )
    try:
        merged = _read_line(data, masked, first.source)
    except RuleViolation:
        # One side cleared the text, and the other the thesis.
        return replace(sides[0], conflicts=("lesson",), sides=sides)
    lesson = proven_again(merged.lesson) if merged.lesson.when else merged.lesson
    return replace(merged, lesson=lesson, conflicts=tuple(conflicts), sides=sides)


def rewritten(old: Line | None, lesson: Lesson, settled: Sequence[str] = ()) -> list[Line]:
    """The lesson's line, with its changes from `old` on record. While a conflict stands, there is
    a line for each side. `settled` names the fields that a person has set since."""
    if old is None:
        return [Line(lesson, _as_data(lesson) | _history({}, 0, lesson.retired))]
    changes = {n: v for n, v in lesson.values().items() if v != getattr(old.lesson, n)}
    changes |= {name: getattr(lesson, name) for name in settled if name in FIELDS}
    names = ["lesson" if name == "text" else name for name in changes if name != "proven"]
    was = old.pasts()
    for name in names:
        for side in (old, *old.sides):
            was[name] = was.get(name, Counter()) | _past_and_present(side, name)
    turns = old.turns + (lesson.retired != old.lesson.retired)
    lines = []
    for side in old.sides if set(old.conflicts) - set(names) else [old]:
        own = replace(side.lesson, **changes, retired=lesson.retired)
        # A trigger that was skipped stays on its line until a working one replaces it.
        replaced = {*names, *(TRIGGER_FIELDS if "when" in names or "paths" in names else ())}
        unused = (side.data.keys() - _KNOWN) | (side.data.keys() & side.skipped.keys() - replaced)
        past = side.pasts() | {name: was[name] for name in names}
        data = _as_data(own) | {name: side.data[name] for name in sorted(unused)}
        lines.append(Line(own, data | _history(past, side.revision + bool(names), turns)))
    return lines


def write(stream: TextIO, lines: Mapping[str, Sequence[Line]], unread: Sequence[str]) -> None:
    for id_ in sorted(lines):
        stream.writelines(f"{text}\n" for text in sorted(set(map(render, lines[id_]))))
    stream.writelines(f"{text}\n" for text in unread)


def render(line: Line) -> str:
    # Some tools break lines at these three, which JSON leaves bare.
    text = clean(json.dumps(line.data, ensure_ascii=False))
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)


def _known_as(name: str, data: Json) -> str:
    """`Severity` and `must-pass` are ours, and must not pass for a newer release's fields."""
    plain = re.sub("[ -]", "_", name.strip().lower())
    return plain if plain in _KNOWN and plain not in data else name


def _may_hold_block(text: str) -> bool:
    was_cut = text.startswith("{") and not text.rstrip(", ").endswith("}")
    return was_cut or "block" in text.lower()


def _read_line(data: Json, masked: bool, source: Source) -> Line:
    if not isinstance(data.get("lesson"), str):
        raise RuleViolation("lesson", "must be text", "Write the lesson out")
    retired = field_checks.read_flag(data.get("retired", False), "retired")
    field_checks.read_count(data, "revision")
    field_checks.read_count(data, "restored")
    was = data.get("was", {})
    if not isinstance(was, dict) or not all(isinstance(each, str) for each in was.values()):
        raise RuleViolation("was", "is not as an export wrote it", "Remove it")
    task_type = field_checks.read_task_type(data.get("task_type"))
    values, skipped = _usable_fields(data, masked)
    id_ = field_checks.read_id(data["id"]) if "id" in data else _id_of(task_type, values, source)
    lesson = Lesson.of(
        values | {"id": id_, "task_type": task_type, "source": source, "retired": retired}
    )
    field_checks.require_words(lesson)
    if lesson.severity == "block":
        lesson = proven_again(lesson)
        if lesson.severity != "block":
            skipped["severity"] = "severity: a pattern must be valid and proven to block. Mend it."
    elif lesson.proven and not (lesson.when and lesson.bad and lesson.good):
        lesson = replace(lesson, proven=False)
    return Line(lesson, data, skipped)


def _usable_fields(data: Json, masked: bool) -> tuple[Json, dict[str, str]]:
    values = {"text": field_checks.read_field("text", data["lesson"], masked=masked)}
    skipped: dict[str, str] = {}
    for name, value in data.items():
        try:
            if name in FIELDS and name != "text":
                values[name] = field_checks.read_field(name, value, masked=masked)
        except RuleViolation as fault:
            # Part of a trigger would fire where the whole does not.
            lost = TRIGGER_FIELDS if name in TRIGGER_FIELDS and name != "severity" else [name]
            skipped |= dict.fromkeys(lost, str(fault))
    if skipped:
        values = {name: value for name, value in values.items() if name not in skipped}
    return values, skipped


def _id_of(task_type: str, values: Json, source: Source) -> str:
    # From the masked words, whoever reads the line, so that all readers agree on the id.
    thesis, text = (field_checks.storable(values.get(name, "")) for name in ("thesis", "text"))
    return lesson_id(task_type, Lesson(thesis, text), personal=source == "user")


def _set_apart(line: Line, namesake: Line) -> Line:
    """Two lines without ids that differ only in case or a sign are two lessons."""
    lesson = line.lesson
    if repeats(lesson, namesake.lesson):
        return line
    words = Lesson(text=lesson.id + exact_id(lesson.task_type, lesson))
    return replace(line, lesson=replace(lesson, id=lesson_id(lesson.task_type, words)))


def _prove_examples(lines: Iterable[Line]) -> None:
    """A line written by hand may give both examples without saying `proven`."""
    give_up = time.monotonic() + _PROVING_SECONDS
    for line in lines:
        each = line.lesson
        if each.when and each.bad and each.good and not each.proven and time.monotonic() < give_up:
            line.lesson = proven_again(each)


def _as_data(lesson: Lesson) -> Json:
    """Without counts, so a line changes only when someone changes its lesson."""
    given = lesson.filled_in()
    kind = {} if lesson.task_type == STANDING else {"task_type": lesson.task_type}
    return {"id": lesson.id, **kind, "lesson": given.pop("text", ""), **given}


def _precedence(line: Line) -> tuple[bool, int, str]:
    return line.lesson.severity == "block", line.revision, json.dumps(line.data, sort_keys=True)


def _follows(later: Line, earlier: Line, name: str) -> bool:
    """Whether `later` has changed the field since it was as `earlier` has it."""
    if name == "retired":
        return later.turns > earlier.turns
    if later.revision and "was" not in later.data:
        # It does not say what was edited, so it follows only a line that never was.
        unblocks = name == "severity" and earlier.lesson.severity == "block"
        return not earlier.revision and not unblocks
    return _past_and_present(earlier, name) <= later.past(name)


def _outdated(line: Line) -> list[str]:
    """The fields in which one of its sides gives way to another."""
    pairs = permutations(line.sides, 2)
    return sorted({name for a, b in pairs for name in _changed(a, b) if _follows(a, b, name)})


def _is_behind(line: Line, merged: Line) -> bool:
    return any(_follows(merged, line, name) for name in _changed(merged, line))


def _changed(one: Line, other: Line) -> list[str]:
    """The fields whose value or past differs, and `retired`."""
    names = [
        name
        for name in _names_in([one, other])
        if (_digest_of(one, name), one.past(name)) != (_digest_of(other, name), other.past(name))
    ]
    return names + ["retired"] * (one.turns != other.turns)


def _names_in(lines: Sequence[Line]) -> list[str]:
    names = {name for line in lines for name in (*line.data, *line.data.get("was", ()))}
    return sorted(names - {*_HISTORY, "proven", "id"})


def _past_and_present(line: Line, name: str) -> Counter[str]:
    return line.past(name) + Counter([_digest_of(line, name)])


def _digest_of(line: Line, name: str) -> str:
    if name in line.skipped or name not in _KNOWN:
        return value_digest(line.data.get(name))
    return value_digest(getattr(line.lesson, "text" if name == "lesson" else name))


def _history(was: dict[str, Counter[str]], revision: int, turns: int) -> Json:
    past = {name: " ".join(sorted(was[name].elements())) for name in sorted(was) if was[name]}
    values = (past, revision, turns // 2, turns % 2 == 1)
    return {name: value for name, value in zip(_HISTORY, values, strict=True) if value}


def _with_reverts(path: Path, doubled: dict[str, Line], masked: bool) -> dict[str, Line]:
    """These lines merged again, with each revert as an edit back to the earlier value."""
    from ldd_mcp.lessons import team_history

    def lines_in(texts: list[str]) -> dict[str, Line]:
        wanted = (x for x in texts if '"id"' not in x or any(id_ in x for id_ in doubled))
        return parse("\n".join(wanted).encode(errors="replace"), masked=False).lines

    steps, is_cut = team_history.steps(path)
    # By lesson and field: the line that was reverted, and the one that came back.
    undone: dict[str, dict[str, tuple[Line, Line]]] = {id_: {} for id_ in doubled}
    edited: set[str] = set()
    unsure: set[str] = set()
    gone: set[str] = set()
    for step in steps:
        before, after = lines_in(step.removed), lines_in(step.added)
        for id_ in doubled.keys() & before.keys() & after.keys():
            _note_change(undone[id_], before[id_], after[id_])
            edited.add(id_)
            unsure -= set() if after[id_].sides else {id_}
        behind = {id_ for id_ in edited & after.keys() if _is_behind(after[id_], doubled[id_])}
        # A rebased edit only adds a line too, but one that the file has never had.
        only_brings_back = not step.removed and gone.issuperset(step.added)
        gone.update(step.removed)
        if only_brings_back and len(behind) == len(step.added) and not step.reverts:
            # A rebase makes this of a revert by hand, but also of removing the next line.
            unsure |= behind
    unsure |= doubled.keys() - edited if is_cut else set()
    merged = {}
    for id_, line in doubled.items():
        line = merge([_as_edited_back(side, undone[id_]) for side in line.sides], masked=masked)
        conflicts = {*line.conflicts, *(_outdated(line) if id_ in unsure else ())}
        merged[id_] = replace(line, conflicts=tuple(sorted(conflicts)))
    return merged


def _note_change(undone: dict[str, tuple[Line, Line]], old: Line, new: Line) -> None:
    for name in _changed(old, new):
        # Whoever changes the value that came back has seen the revert.
        has_seen = name in undone and name not in _changed(undone[name][1], old)
        reverted = undone.pop(name)[0] if has_seen else old
        if _follows(old, new, name):
            undone[name] = reverted, new


def _as_edited_back(side: Line, undone: dict[str, tuple[Line, Line]]) -> Line:
    was, revision, turns = side.pasts(), side.revision, side.turns
    for name, (reverted, back) in undone.items():
        if name in _changed(back, side):
            continue
        if name == "retired":
            turns = reverted.turns + (reverted.lesson.retired != side.lesson.retired)
        else:
            was[name] = _past_and_present(reverted, name)
            revision = max(revision, reverted.revision + 1)
    return replace(side, data=side.data | _history(was, revision, turns))
