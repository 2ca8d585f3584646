"""What people have decided about a lesson, and how those decisions merge between machines.

Counters order the decisions, never clocks, so every machine settles on the same result.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.masking import mask
from ldd_mcp.text import MAX_TEXT, Json, clean, clip, label, map_strings

MAX_FILES = 100
_MAX_LABEL = 200
_MAX_COUNT = 1_000_000_000
_ID = re.compile(r"l_[0-9a-f]{6,64}")


@dataclass(frozen=True)
class TeamLine:
    """A lesson as a line of the team file gives it."""

    id: str
    task_type: str
    wording: LessonFields
    revision: int = 0
    flips: int = 0


@dataclass(frozen=True)
class Curation:
    added: LessonFields | None = None
    """The lesson, if a person added it here."""
    edits: Json = field(default_factory=dict)
    """Only the fields that were edited, so that the rest still go when a chain is forgotten."""
    revision: int = 0
    team: LessonFields | None = None
    team_revision: int = 0
    sent: bool = False
    """The team's copy began as an export from here, so it goes when its chain is forgotten."""
    trusted_from: int = 0
    """Team lines below this revision hold something that was deleted here."""
    flips: int = 0
    """Times retired or restored. Odd means retired, and the higher count wins."""

    @property
    def retired(self) -> bool:
        return self.flips % 2 == 1

    @property
    def latest_revision(self) -> int:
        return max(self.revision, self.team_revision)

    def wording(self, seen: LessonFields | None) -> LessonFields | None:
        """The lesson as it reads now, given how this store's chains `seen` it."""
        own = _filled(self.added, seen)
        # An edit may have emptied a field on purpose.
        base = self.team if self.team and self.team_revision else _filled(self.team, own)
        if self.team and self.team_revision >= self.revision:
            return base
        return base and replace(base, **self.edits)

    def edited(self, changes: Json) -> "Curation":
        overruled = self.team and self.team_revision >= self.revision
        edits = changes if overruled else self.edits | changes
        revision = max(self.latest_revision + 1, self.trusted_from)
        return replace(self, edits=edits, revision=revision)

    def with_team(self, line: TeamLine) -> "Curation":
        merged = replace(self, flips=max(self.flips, line.flips))
        # An older branch's file does not undo an edit that has already arrived.
        if line.revision < max(self.trusted_from, self.team_revision):
            return merged
        return replace(merged, team=line.wording, team_revision=line.revision)

    def without_team(self) -> "Curation":
        """Drop the team's copy, and do not take it in again."""
        trusted_from = self.latest_revision + 1
        return replace(self, team=None, team_revision=0, sent=False, trusted_from=trusted_from)

    def erased(self) -> "Curation":
        """No text left: only what stops the lesson from coming back unasked."""
        trusted_from = max(self.trusted_from, self.latest_revision + 1)
        return Curation(trusted_from=trusted_from, flips=self.flips)

    def merged(self, other: "Curation") -> "Curation":
        """With the decisions of an imported copy. On a tie, this one's stand."""
        newer = other if other.revision > self.revision else self
        team = other if not self.team or other.team_revision > self.team_revision else self
        deleted_here = self.trusted_from > other.trusted_from
        if team.team_revision < self.trusted_from:
            team = self
        if deleted_here and other.revision < self.trusted_from:
            newer = self
        return Curation(
            added=self.added or (None if deleted_here else other.added),
            edits=newer.edits,
            revision=newer.revision,
            team=team.team,
            team_revision=team.team_revision,
            sent=team.sent,
            trusted_from=max(self.trusted_from, other.trusted_from),
            flips=max(self.flips, other.flips),
        )

    def shared(self, lesson_id: str, task_type: str, wording: LessonFields) -> TeamLine:
        revision = max(self.latest_revision, self.trusted_from)
        return TeamLine(lesson_id, task_type, wording, revision, self.flips)

    def dump(self) -> Json:
        decided = {name: value for name, value in asdict(self).items() if value}
        return dict(map_strings(decided, str))

    @classmethod
    def load(cls, data: Json) -> "Curation":
        """What `dump` gave, taken on trust."""

        def fields(name: str) -> Json:
            return {k: tuple(v) if k == "files" else v for k, v in data.get(name, {}).items()}

        wordings: Json = {
            name: LessonFields(**fields(name)) for name in ("added", "team") if name in data
        }
        values: Json = {**data, **wordings, "edits": fields("edits")}
        return cls(**values)

    @classmethod
    def read(cls, data: Any) -> "Curation":
        """What an import claims that `dump` gave."""
        data = read_object(data, "curation")
        return cls(
            added=read_wording(data["added"]) if data.get("added") else None,
            edits=read_fields(data.get("edits", {})),
            revision=read_count(data, "revision"),
            team=read_wording(data["team"]) if data.get("team") else None,
            team_revision=read_count(data, "team_revision"),
            sent=data.get("sent") is True,
            trusted_from=read_count(data, "trusted_from"),
            flips=read_count(data, "flips"),
        )


def _filled(first: LessonFields | None, second: LessonFields | None) -> LessonFields | None:
    """`first`, with its blank fields taken from `second`."""
    if first is None or second is None:
        return first or second
    return LessonFields(
        first.thesis or second.thesis,
        first.text,
        first.failure_mode or second.failure_mode,
        first.files or second.files,
    )


def read_object(value: Any, name: str) -> Json:
    if not isinstance(value, dict):
        raise RuleViolation(name, "must be a JSON object", "Write it as {...}")
    return value


def read_text(value: Any, name: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise RuleViolation(name, "must be text", "Put it in quotes")
    if len(value) > MAX_TEXT:
        raise RuleViolation(name, f"is longer than {MAX_TEXT:,} characters", "Shorten it")
    return storable(value)


def storable(text: str) -> str:
    # A mask may be longer than its secret, and what is stored must be readable from an export.
    return clip(mask(clean(text)), MAX_TEXT) if text.strip() else ""


def read_label(value: Any, name: str) -> str:
    text = label(read_text(value, name))
    if not 0 < len(text) <= _MAX_LABEL:
        raise RuleViolation(name, f"needs 1 to {_MAX_LABEL} characters", "Use a short name")
    return text


def read_id(value: Any) -> str:
    if not isinstance(value, str) or not _ID.fullmatch(value):
        raise RuleViolation("id", "must be l_ and then hex digits", "Put the lesson's id back")
    return value


def read_count(data: Mapping[str, Any], name: str) -> int:
    value = data.get(name, 0)
    if type(value) is not int or not 0 <= value <= _MAX_COUNT:
        raise RuleViolation(name, "must be a whole number, 0 or more", "Correct or remove it")
    return value


def read_fields(data: Any) -> Json:
    """Those of a wording's fields that `data` has, checked and masked."""
    data = read_object(data, "lesson")
    read: Json = {name: read_text(data[name], name) for name in ("thesis", "text") if name in data}
    if "failure_mode" in data:
        mode = read_text(data["failure_mode"], "failure_mode")
        read["failure_mode"] = read_label(mode, "failure_mode") if mode else None
    if "files" in data:
        files = data["files"] or ()
        if not isinstance(files, list | tuple) or len(files) > MAX_FILES:
            raise RuleViolation("files", f"must list at most {MAX_FILES} paths", "Correct it")
        read["files"] = tuple(filter(None, dict.fromkeys(read_text(f, "files") for f in files)))
    return read


def read_wording(data: Any) -> LessonFields:
    wording = LessonFields(**{"thesis": "", "text": "", **read_fields(data)})
    if not wording.text and not wording.thesis:
        raise RuleViolation("text", "is blank, and so is the thesis", "Write the lesson out")
    return wording
