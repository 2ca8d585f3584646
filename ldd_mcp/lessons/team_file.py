"""Reading and writing the lines of `.ldd/lessons.jsonl`, the lessons that a team commits."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import encoding_of
from ldd_mcp.lessons import field_checks
from ldd_mcp.lessons.curation import TeamLine
from ldd_mcp.lessons.lesson import BASIC_FIELDS, FIELDS, TRIGGER_FIELDS, LessonFields
from ldd_mcp.text import Json, clean, pluralize

MAX_BYTES = 64 * 2**20
_NAMED_FAULTS = 3
_SHORTLIST = 50
_CONFLICT = re.compile(r"([<=>|])\1{6}(?: |$)")
_ID_FIELD = re.compile(r'"id": ?"(l_[0-9a-f]+)"')
#: A fault in one of these drops only that field. A fault in a basic field drops the line.
_OPTIONAL = [name for name in FIELDS if name not in BASIC_FIELDS]
_KNOWN = {"id", "task_type", "lesson", "revision", "retired", "restored", *FIELDS} - {"text"}


@dataclass
class Contents:
    lessons: dict[str, TeamLine] = field(default_factory=dict)
    extras: dict[str, Json] = field(default_factory=dict)
    """Fields that are unknown or could not be used, by lesson. An export keeps them."""
    unread: list[str] = field(default_factory=list)
    """Bad lines, which an export keeps too."""
    faults: list[str] = field(default_factory=list)
    """Why lines were skipped."""
    warnings: list[str] = field(default_factory=list)
    """Why parts of lines were skipped."""
    ours: bool = False
    """Whether it looks like a team file, and so may be rewritten."""
    passed_over: int = 0
    """Lines that a shortlist left out."""

    def note(self, path: Path) -> str | None:
        problems = self.faults + self.warnings
        if not problems:
            return None
        rest = len(problems) - _NAMED_FAULTS
        more = f" And {pluralize(rest, 'more line')}." if rest > 0 else ""
        return f"Skipped in {path.name}: {' '.join(problems[:_NAMED_FAULTS])}{more}"


def read(path: Path, *, about: Collection[str] | None = None, masked: bool = True) -> Contents:
    """Every sound line, and the faults of the rest. With `about`, only the lines that hold most
    of those terms, which keeps a hook quick on a long file. See `read_field` for `masked`."""
    contents = Contents()
    try:
        if not path.exists():
            return contents
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return Contents(faults=[f"all of it, as it is no file of up to {MAX_BYTES >> 20} MB."])
        data = path.read_bytes()
    except OSError as error:
        return Contents(faults=[f"all of it, as it cannot be read ({error.strerror})."])
    # One line in another encoding must not make the others unreadable.
    codec = encoding_of(data)
    text = data.decode(codec, "surrogateescape" if codec == "utf-8-sig" else "replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [line.strip().lstrip("\ufeff") for line in text.split("\n")]
    if about is not None and len(lines) > _SHORTLIST:
        every, lines = len(lines), _shortlist(lines, about)
        contents.passed_over = every - len(lines)
    for number, line in enumerate(lines, 1):
        if _CONFLICT.match(line):
            contents.faults.append(
                f"line {number}, a merge conflict marker. "
                "Run `ldd-mcp export --lessons` to keep both sides."
            )
        elif line:
            try:
                _add(contents, line, masked)
            except LddError as error:
                contents.faults.append(f"line {number}, {error}")
                contents.unread.append(line)
    # Hooks read unmasked, and have no time to compile every pattern.
    if masked:
        _prove_examples(contents.lessons)
    return contents


def render(line: TeamLine, extras: Json) -> str:
    """Without counts, so a line changes only when someone changes its lesson."""
    given = line.fields.filled_in()
    counters = {"revision": line.revision, "restored": line.flips // 2, "retired": line.retired}
    data: Json = {"id": line.id, "task_type": line.task_type, "lesson": given.pop("text", "")}
    data |= given | {name: value for name, value in counters.items() if value}
    # A trigger that was skipped stays on its line until a working one replaces it.
    replaced = TRIGGER_FIELDS if line.fields.has_trigger else ()
    data |= {n: value for n, value in extras.items() if n not in data and n not in replaced}
    # Some tools break lines at these three, which JSON leaves bare.
    text = clean(json.dumps(data, ensure_ascii=False))
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)


def _add(contents: Contents, text: str, masked: bool) -> None:
    if clean(text) != text:
        raise LddError("which is not UTF-8. Save it as UTF-8.")
    try:
        data = field_checks.read_object(json.loads(text), "the line")
    except (ValueError, RecursionError):
        raise LddError("which is not valid JSON. Mend or remove it.") from None
    if not isinstance(data.get("lesson"), str):
        raise RuleViolation("lesson", "must be text", "Write the lesson out")
    if not isinstance(retired := data.get("retired", False), bool):
        raise RuleViolation("retired", "must be true or false", "Correct it")
    task_type = field_checks.read_task_type(data.get("task_type"))
    fields, skipped = usable_fields(data | {"text": data["lesson"]}, masked=masked)
    if "id" in data:
        id_ = field_checks.read_id(data["id"])
    else:
        # Imported late: hooks are short of time, and exported lines have ids.
        from ldd_mcp.lessons.identity import lesson_id

        # From the masked words, whoever reads the line, so that all readers agree on the id.
        words = LessonFields(
            field_checks.storable(fields.thesis), field_checks.storable(fields.text)
        )
        id_ = lesson_id(task_type, words)
    flips = 2 * field_checks.read_count(data, "restored") + retired
    line = TeamLine(id_, task_type, fields, field_checks.read_count(data, "revision"), flips)
    if twin := contents.lessons.get(id_):
        # A union merge keeps both sides. Any machine must pick the same one, in any order.
        later = max(line, twin, key=_precedence)
        line = replace(later, flips=max(line.flips, twin.flips))
    contents.lessons[id_] = line
    contents.extras.setdefault(id_, {}).update(
        (name, data[name]) for name in sorted(data.keys() - _KNOWN | data.keys() & skipped.keys())
    )
    contents.warnings += [f"part of {id_}, {fault}" for fault in dict.fromkeys(skipped.values())]
    contents.ours |= "id" in data or data.keys() <= _KNOWN


def _prove_examples(lessons: dict[str, TeamLine]) -> None:
    """A line written by hand may give both examples without saying `proven`."""
    unproven = {
        id_: fields
        for id_, line in lessons.items()
        if (fields := line.fields).when and fields.bad and fields.good and not fields.proven
    }
    if unproven:
        from ldd_mcp.lessons.proving import proven_among

        for id_ in proven_among(unproven):
            lessons[id_] = replace(lessons[id_], fields=replace(unproven[id_], proven=True))


def _precedence(line: TeamLine) -> tuple[int, bool, bool, str]:
    fields = line.fields
    return line.revision, fields.severity == "block", fields.has_trigger, repr(fields)


def usable_fields(data: Json, *, masked: bool = True) -> tuple[LessonFields, dict[str, str]]:
    """The fields that can be used, and the fault behind each of the others."""
    values = {
        name: field_checks.read_field(name, data[name], masked=masked)
        for name in BASIC_FIELDS
        if name in data
    }
    skipped: dict[str, str] = {}
    for name in _OPTIONAL:
        try:
            if name in data:
                values[name] = field_checks.read_field(name, data[name], masked=masked)
        except RuleViolation as fault:
            # Part of a trigger would fire where the whole does not.
            skipped |= dict.fromkeys(
                TRIGGER_FIELDS if name in TRIGGER_FIELDS else [name], str(fault)
            )
    fields = LessonFields(**{name: v for name, v in values.items() if name not in skipped})
    field_checks.require_words(fields)
    if fields.severity == "block":
        # Imported late: few lessons block, and only they are worth a hook's time to prove again.
        from ldd_mcp.lessons.proving import may_block

        if may_block(fields):
            return replace(fields, proven=True), skipped
        skipped["severity"] = "severity: only a proven trigger can block. Mend its examples."
        return replace(fields, proven=False, severity="warn"), skipped
    if fields.proven and not (fields.when and fields.bad and fields.good):
        return replace(fields, proven=False), skipped
    return fields, skipped


def _shortlist(lines: list[str], terms: Collection[str]) -> list[str]:
    def hits(line: str) -> int:
        bare = line.casefold().replace("_", "")
        return sum(term in bare for term in terms)

    best = set(sorted(lines, key=hits, reverse=True)[:_SHORTLIST])
    # Another line for the same lesson may retire it.
    ids = {id_ for line in best for id_ in _ID_FIELD.findall(line)}
    return [line for line in lines if line in best or ids.intersection(_ID_FIELD.findall(line))]
