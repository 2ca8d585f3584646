"""`.ldd/lessons.jsonl`: the lessons that a team commits, one to a line."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import encoding_of
from ldd_mcp.lessons import curation as rules
from ldd_mcp.lessons import rows as lesson_rows
from ldd_mcp.lessons import storage as lessons
from ldd_mcp.lessons.curation import TeamLine
from ldd_mcp.lessons.lesson import lesson_id
from ldd_mcp.lessons.rows import curate, curation_of
from ldd_mcp.store.store import Db
from ldd_mcp.text import Json, clean, pluralize

MAX_BYTES = 64 * 2**20
_NAMED_FAULTS = 3
_SHORTLIST = 50
_CONFLICT = re.compile(r"([<=>|])\1{6}(?: |$)")
_ID_FIELD = re.compile(r'"id": ?"(l_[0-9a-f]+)"')
_FIELDS = {"id", "task_type", "lesson", "thesis", "failure_mode", "files"}
_COUNTERS = {"revision", "retired", "restored"}


@dataclass
class Contents:
    lessons: dict[str, TeamLine] = field(default_factory=dict)
    extras: dict[str, Json] = field(default_factory=dict)
    """Fields that we do not know, by lesson. An export keeps them."""
    unread: list[str] = field(default_factory=list)
    """Bad lines, which an export keeps too."""
    faults: list[str] = field(default_factory=list)
    ours: bool = False
    passed_over: int = 0
    """Lines that a shortlist left out."""

    def note(self, path: Path) -> str | None:
        if not self.faults:
            return None
        rest = len(self.faults) - _NAMED_FAULTS
        more = f" And {pluralize(rest, 'more line')}." if rest > 0 else ""
        return f"Skipped in {path.name}: {' '.join(self.faults[:_NAMED_FAULTS])}{more}"


def stamp(path: Path) -> str:
    """Changes whenever the file does. Empty where there is none."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def taken_in(db: Db, path: Path) -> tuple[str, str | None]:
    """The stamp that the file had when the store last took it in, and the note on its faults."""
    row = db.execute("SELECT stamp, note FROM lesson_team_files WHERE path = ?", (_key(path),))
    return row.fetchone() or ("", None)


def read(path: Path, *, about: Collection[str] | None = None) -> Contents:
    """Every sound line, and the faults of the rest. With `about`, only the lines that hold most
    of those terms, which keeps a hook quick on a long file."""
    contents = Contents()
    try:
        if not path.exists():
            return contents
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return Contents(faults=[f"all of it, as it is no file of up to {MAX_BYTES >> 20} MB."])
        data = path.read_bytes()
    except OSError as error:
        return Contents(faults=[f"all of it, as it cannot be read ({error.strerror})."])
    # One line in another encoding must not cost the others.
    codec = encoding_of(data)
    text = data.decode(codec, "surrogateescape" if codec == "utf-8-sig" else "replace")
    lines = [line.strip().lstrip("\ufeff") for line in re.split(r"\r\n|\r|\n", text)]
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
                _add(contents, line)
            except LddError as error:
                contents.faults.append(f"line {number}, {error}")
                contents.unread.append(line)
    return contents


def take_in(db: Db, path: Path, file_stamp: str, contents: Contents) -> None:
    """Make the store's copy of the team's lessons match the file."""
    key = _key(path)
    for line in contents.lessons.values():
        if lesson_rows.task_type_of(db, line.id) not in (None, line.task_type):
            contents.faults.append(f"{line.id}, whose task_type changed. Remove the line's id.")
            continue
        ours = curation_of(db, line.id)
        if (merged := ours.with_team(line)) != ours:
            curate(db, line.id, line.task_type, merged)
        db.execute(
            "UPDATE lesson_curation SET team_file = :key WHERE id = :id AND team_file IS NOT :key",
            {"key": key, "id": line.id},
        )
    # A bad line may be a lesson that somebody still wants.
    if not contents.faults:
        _drop_removed(db, key, contents.lessons)
    db.execute(
        "INSERT OR REPLACE INTO lesson_team_files VALUES (?, ?, ?)",
        (key, file_stamp, contents.note(path)),
    )


def resolve(db: Db | None, line: TeamLine) -> TeamLine | None:
    """A line with this store's edits and retirements applied. None if it was deleted here."""
    if db is None:
        return line
    lesson = lessons.get(db, line.id)
    if lesson and lesson.task_type != line.task_type:
        return line
    curation = curation_of(db, line.id).with_team(line)
    wording = curation.wording(lesson.wording() if lesson else None)
    return curation.shared(line.id, line.task_type, wording) if wording else None


def render(line: TeamLine, extras: Json) -> str:
    """No counts or times: a line changes only when a person changes its lesson."""
    wording = line.wording
    optional = {
        "thesis": wording.thesis,
        "failure_mode": wording.failure_mode,
        "files": wording.files,
        "revision": line.revision,
        "restored": line.flips // 2,
        "retired": line.flips % 2 == 1,
    }
    fields: Json = {"id": line.id, "task_type": line.task_type, "lesson": wording.text}
    fields |= {name: value for name, value in optional.items() if value} | extras
    # Some tools break lines at these three, which JSON leaves bare.
    text = clean(json.dumps(fields, ensure_ascii=False))
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)


def _add(contents: Contents, text: str) -> None:
    if clean(text) != text:
        raise LddError("which is not UTF-8. Save it as UTF-8.")
    try:
        data = rules.read_object(json.loads(text), "the line")
    except (ValueError, RecursionError):
        raise LddError("which is not valid JSON. Mend or remove it.") from None
    if not isinstance(data.get("lesson"), str):
        raise RuleViolation("lesson", "must be text", "Write the lesson out")
    if not isinstance(retired := data.get("retired", False), bool):
        raise RuleViolation("retired", "must be true or false", "Correct it")
    task_type = rules.read_label(data.get("task_type"), "task_type")
    wording = rules.read_wording(data | {"text": data["lesson"]})
    id_ = rules.read_id(data["id"]) if "id" in data else lesson_id(task_type, wording)
    flips = 2 * rules.read_count(data, "restored") + retired
    line = TeamLine(id_, task_type, wording, rules.read_count(data, "revision"), flips)
    if twin := contents.lessons.get(id_):
        # A union merge keeps both sides. Any machine must pick the same one, in any order.
        later = max(line, twin, key=lambda side: (side.revision, repr(side.wording)))
        line = replace(later, flips=max(line.flips, twin.flips))
    contents.lessons[id_] = line
    contents.extras.setdefault(id_, {}).update(
        (name, data[name]) for name in sorted(data.keys() - _FIELDS - _COUNTERS)
    )
    contents.ours |= "id" in data


def _shortlist(lines: list[str], terms: Collection[str]) -> list[str]:
    def hits(line: str) -> int:
        bare = line.casefold().replace("_", "")
        return sum(term in bare for term in terms)

    best = set(sorted(lines, key=hits, reverse=True)[:_SHORTLIST])
    # Another line for the same lesson may retire it.
    ids = {id_ for line in best for id_ in _ID_FIELD.findall(line)}
    return [line for line in lines if line in best or ids.intersection(_ID_FIELD.findall(line))]


def _drop_removed(db: Db, key: str, kept: Collection[str]) -> None:
    rows = db.execute("SELECT id, task_type FROM lesson_curation WHERE team_file = ?", (key,))
    for id_, task_type in [row for row in rows if row[0] not in kept]:
        curation = curation_of(db, id_)
        db.execute("UPDATE lesson_curation SET team_file = NULL WHERE id = ?", (id_,))
        # What was written or edited here does not depend on the file.
        if curation.team and not curation.sent and not curation.revision:
            curate(db, id_, task_type, replace(curation, team=None, team_revision=0))
            # Another worktree's file may still hold it.
            db.execute("UPDATE lesson_team_files SET stamp = 'stale'")


def _key(path: Path) -> str:
    return clean(str(path))
