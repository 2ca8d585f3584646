"""What people have decided about a lesson, and how those decisions merge between machines.

Counters order the decisions, never clocks, so every machine settles on the same result.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from ldd_mcp.lessons.field_checks import read_count, read_fields, read_lesson_fields, read_object
from ldd_mcp.lessons.lesson import BASIC_FIELDS, TRIGGER_FIELDS, LessonFields, from_json
from ldd_mcp.text import Json, map_strings


@dataclass(frozen=True)
class TeamLine:
    """A lesson as a line of the team file gives it."""

    id: str
    task_type: str
    fields: LessonFields
    revision: int = 0
    flips: int = 0

    @property
    def retired(self) -> bool:
        return self.flips % 2 == 1


@dataclass(frozen=True)
class Curation:
    added: LessonFields | None = None
    """The lesson, if it was recorded in this store."""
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
    def follows_team_file(self) -> bool:
        """Whether removing its line removes the lesson. What was written or edited here stays."""
        return bool(self.team and not self.sent and not self.revision)

    @property
    def latest_revision(self) -> int:
        return max(self.revision, self.team_revision)

    def fields(self, seen: LessonFields | None) -> LessonFields | None:
        """The lesson as it reads now, where `seen` is what its sightings in this store say."""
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
        if line.fields.severity == "block" and self.team and self.team.severity != "block":
            # A teammate has made it block. That overrides earlier local edits, even an agent's.
            edits = {name: v for name, v in self.edits.items() if name not in TRIGGER_FIELDS}
            merged = replace(merged, edits=edits)
        return replace(merged, team=line.fields, team_revision=line.revision)

    def without_team(self) -> "Curation":
        """Drop the team's copy, and do not take it in again."""
        trusted_from = self.latest_revision + 1
        return replace(self, team=None, team_revision=0, sent=False, trusted_from=trusted_from)

    def erased(self) -> "Curation":
        """Without any text. Only the counters stay, so that an old team line is not taken in."""
        trusted_from = max(self.trusted_from, self.latest_revision + 1)
        return Curation(trusted_from=trusted_from, flips=self.flips)

    def merged(self, other: "Curation") -> "Curation":
        """With the decisions of an imported copy. On a tie, ours are kept."""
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

    def shared(self, lesson_id: str, task_type: str, fields: LessonFields) -> TeamLine:
        revision = max(self.latest_revision, self.trusted_from)
        return TeamLine(lesson_id, task_type, fields, revision, self.flips)

    def dump(self) -> Json:
        decided = {
            name: _dump_fields(value) if isinstance(value, LessonFields) else value
            for name, value in vars(self).items()
            if value
        }
        return dict(map_strings(decided, str))

    @classmethod
    def load(cls, data: Json) -> "Curation":
        """What `dump` gave to our own store, so it is not checked."""
        values: Json = data | {"edits": from_json(data.get("edits", {}))}
        for name in data.keys() & {"added", "team"}:
            values[name] = LessonFields(**from_json(data[name]))
        return cls(**values)

    @classmethod
    def read(cls, data: Any) -> "Curation":
        """What `dump` gave to an export, which anyone may have edited since."""
        data = read_object(data, "curation")
        return cls(
            added=read_lesson_fields(data["added"]) if data.get("added") else None,
            edits=read_fields(data.get("edits", {})),
            revision=read_count(data, "revision"),
            team=read_lesson_fields(data["team"]) if data.get("team") else None,
            team_revision=read_count(data, "team_revision"),
            sent=data.get("sent") is True,
            trusted_from=read_count(data, "trusted_from"),
            flips=read_count(data, "flips"),
        )


def _dump_fields(fields: LessonFields) -> Json:
    return {name: getattr(fields, name) for name in BASIC_FIELDS} | fields.filled_in()


def _filled(first: LessonFields | None, second: LessonFields | None) -> LessonFields | None:
    """`first`, with its blank fields taken from `second`. Triggers are never mixed."""
    if first is None or second is None:
        return first or second
    kept: Json = first.filled_in() | {"text": first.text}
    if first.has_trigger:
        kept |= {name: getattr(first, name) for name in TRIGGER_FIELDS}
    return LessonFields(**second.values() | kept)
