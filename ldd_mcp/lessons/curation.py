"""What people have decided about a lesson in this store, and which of it is not yet exported."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ldd_mcp.lessons.lesson import TRIGGER_FIELDS, Lesson, LessonFields, from_json
from ldd_mcp.text import Json, map_strings

#: How a stored lesson stands to the team file's line with its id:
#: - `unmatched`: they have not met, so ours fills the line's blank fields;
#: - `ours`: the line began as an export from here; `theirs`: it did not;
#: - `forgotten`: the line is ignored, and the next export drops it;
#: - `withdrawn`: its chain is gone, so the chain's words go: the whole line, if nothing else
#:   taught it and it does not block.
Line = Literal["unmatched", "ours", "theirs", "forgotten", "withdrawn"]


def digest(value: Any) -> str:
    """Stands for a field's earlier value, without keeping its words."""
    return f"{zlib.crc32(json.dumps(value or None, sort_keys=True).encode()):08x}"


@dataclass(frozen=True)
class Curation:
    added: LessonFields | None = None
    """The lesson, if it was recorded in this store."""
    edits: Json = field(default_factory=dict)
    """Only the fields that were edited, so that the rest still go when a chain is forgotten."""
    retired: bool = False
    unexported: dict[str, str] = field(default_factory=dict)
    """The edits, and `retired`, that override the team file, with a digest of what each changed."""
    by_agent: tuple[str, ...] = ()
    """Those of them that an agent made."""
    line: Line = "unmatched"
    revision: int = 0
    """Counts the changes, so that an import can tell the later of two copies."""
    deleted_at: int = 0
    """The revision at which it was last deleted. An earlier copy is not imported."""
    weakened: tuple[str, ...] = ()
    """How and when, if it blocked and has been weakened since the last export."""

    def fields(self, seen: LessonFields | None) -> LessonFields | None:
        """The store's own version, where `seen` is what its sightings say."""
        own = filled(self.added, seen) if self.added and seen else self.added or seen
        return own and replace(own, **self.edits)

    def changed(self, old: Lesson, changes: Json, line: Lesson | None, agent: bool) -> "Curation":
        """With new values for some fields, or `retired`. `line` is the team file's version."""
        state = self.line
        if line and state == "unmatched":
            # What ours filled in until now becomes an edit, so that it can be cleared too.
            gains = {n: v for n, v in old.values().items() if v != getattr(line, n)}
            changes, state = gains | changes, "theirs"
        unexported = dict(self.unexported)
        for name, value in changes.items():
            before = digest(getattr(line or old, name))
            unexported[name] = before if line else unexported.get(name, before)
            if unexported[name] == digest(value):
                del unexported[name]
        edits = self.edits | changes
        if not changes.keys().isdisjoint(TRIGGER_FIELDS):
            edits |= {name: changes.get(name, getattr(old, name)) for name in TRIGGER_FIELDS}
        by_agent = {*self.by_agent, *changes} if agent else set(self.by_agent) - changes.keys()
        return replace(
            self,
            retired=edits.pop("retired", self.retired),
            edits=edits,
            unexported=unexported,
            by_agent=tuple(sorted(by_agent & unexported.keys())),
            line=state,
            revision=self.revision + 1,
        )

    def overrides(self, names: Iterable[str]) -> Json:
        return {name: self.retired if name == "retired" else self.edits[name] for name in names}

    def erased(self, line: Line) -> "Curation":
        """Without any text."""
        revision = self.revision + 1
        return Curation(retired=self.retired, line=line, revision=revision, deleted_at=revision)

    def merged(self, other: "Curation") -> "Curation":
        """With the decisions of an imported copy. On a tie, ours are kept."""
        newer = other if other.revision > self.revision or self == Curation() else self
        deleted_here = self.deleted_at > other.deleted_at
        return replace(
            newer,
            added=self.added or (None if deleted_here else other.added),
            deleted_at=max(self.deleted_at, other.deleted_at),
        )

    def dump(self) -> Json:
        decided = {name: value for name, value in vars(self).items() if value}
        if self.added:
            decided["added"] = self.added.filled_in()
        return dict(map_strings(decided, str))

    @classmethod
    def load(cls, body: str) -> "Curation":
        """What `dump` gave to our own store, so it is not checked."""
        values = from_json(json.loads(body))
        values["edits"] = from_json(values.get("edits", {}))
        if "added" in values:
            values["added"] = LessonFields(**from_json(values["added"]))
        return cls(**values)


def filled(first: LessonFields, second: LessonFields) -> LessonFields:
    """`first`, with its blank fields taken from `second`. Triggers are never mixed."""
    kept: Json = first.filled_in() | {"text": first.text}
    if first.is_checked:
        kept |= {name: getattr(first, name) for name in TRIGGER_FIELDS}
    return LessonFields(**second.values() | kept)
