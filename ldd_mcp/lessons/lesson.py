"""What a lesson holds, its id, and whether two are the same.

`Lesson` is the one list of its fields. The checks, the store, the team file, exports and the
command line all follow that list.
"""

import json
import re
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ldd_mcp.text import Json, checksum, compact_json, normalized

#: The task type of a lesson that holds for the whole project.
STANDING = "*"
#: Values of `recorded_by`. An agent's or a model's name follows its prefix.
BY_COMMAND, BY_AGENT, BY_MODEL = "command", "agent:", "model:"
#: These are worked out on recording, whatever a caller sends.
DERIVED = ("proven", "recorded_by", "recorded_at")
Source = Literal["chain", "recorded", "team", "user"]
Scope = Literal["project", "user"]
_WHENCE = {"chain": "from a failed chain", "team": "from the team file", "user": "personal"}

#: A lesson's row. `details` is a JSON object of all other fields, so a new one needs no migration.
COLUMNS = "id, task_type, source, seen, confirmed, refuted, retired, thesis, text, details"
_OWN_COLUMNS = COLUMNS.split(", ")[:-1]

# A token is a span in backticks, a word, or one sign. A comma or stop that ends a word is skipped.
_TOKEN = r"(?<=[^\s.])[,.](?=\s|$)|[。、]|(`[^`\n]*`|\w+|\S)"
_SENTENCE_END = ".!?:"
#: A text of this many words in capitals is shouted, and its case means nothing.
_SHOUTED = 5


def _field(default: Any, kind: str, meaning: str = "", *, trigger: bool = False) -> Any:
    """`kind` names its check in `field_checks.py`. With a `meaning`, a person can set the field."""
    return field(default=default, metadata={"kind": kind, "meaning": meaning, "trigger": trigger})


@dataclass(frozen=True)
class Lesson:
    """What its author wrote, which is `FIELDS`, and then what it has gained on record."""

    thesis: str = _field("", "text", "The claim that turned out wrong.")
    text: str = _field("", "text", "The rule and its reason.")
    failure_mode: str | None = _field(None, "name", "A short name for the mistake.")
    files: tuple[str, ...] = _field((), "paths", "A file that it concerns.")
    topics: tuple[str, ...] = _field((), "phrases", "A word or phrase that a request would hold.")
    when: str = _field("", "regex", "The trigger: searched in each added line.", trigger=True)
    unless: str = _field("", "regex", "Shows that the rule was followed.", trigger=True)
    paths: tuple[str, ...] = _field((), "globs", "Confines it. !GLOB excludes.", trigger=True)
    reads: str = _field("", "reading", "Whether comments and prose count.", trigger=True)
    """`code`, `text`, or blank where it follows from the other fields."""
    on: str = _field("edit", "event", "What sets the trigger off.", trigger=True)
    bad: str = _field("", "code", "An example on which the trigger fires.", trigger=True)
    good: str = _field("", "code", "The same example, corrected.", trigger=True)
    must_pass: str = _field("", "code", "A command that must have passed.", trigger=True)
    also_change: tuple[str, ...] = _field((), "globs", "One must change too.", trigger=True)
    before: str = _field("commit", "moment", "When those two fall due.", trigger=True)
    proven: bool = _field(False, "flag", trigger=True)
    severity: str = _field("warn", "severity", "An unproven pattern cannot block.", trigger=True)
    said: str = _field("", "text", "The user's own words.")
    origin: tuple[str, ...] = _field((), "phrases")
    """Ids of the `learn` candidates behind it. One from an instruction file is `PATH#DIGEST`."""
    recorded_by: str = _field("", "author")
    recorded_at: str = _field("", "time")

    id: str = ""
    task_type: str = STANDING
    source: Source = "recorded"
    """Taught by a failure, recorded in this project's store, or only in a lessons file."""
    seen: int = 1
    confirmed: int = 0
    refuted: int = 0
    retired: bool = False

    @classmethod
    def of(cls, values: Json) -> "Lesson":
        """`Lesson(**values)`, without a frozen class's slow `__init__`: a hook makes a thousand."""
        lesson = object.__new__(cls)
        object.__setattr__(lesson, "__dict__", _UNSET | values)
        return lesson

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Lesson":
        values = from_json(json.loads(row[-1]))
        values.update(zip(_OWN_COLUMNS, row, strict=False))
        values["retired"] = bool(values["retired"])
        return cls.of(values)

    def as_row(self) -> tuple[Any, ...]:
        details = {n: value for n, value in self.filled_in().items() if n not in _OWN_COLUMNS}
        return *(getattr(self, name) for name in _OWN_COLUMNS), compact_json(details)

    @property
    def standing(self) -> bool:
        return self.task_type == STANDING

    @property
    def scope(self) -> Scope:
        """Where it is kept decides, so no line of a team file can claim to be the user's."""
        return "user" if self.source == "user" else "project"

    @property
    def is_deliberate(self) -> bool:
        """Whether someone meant it to be told, as opposed to a failure that a chain left."""
        return self.standing or bool(self.is_checked or self.topics or self.recorded_by)

    @property
    def is_requirement(self) -> bool:
        """Then `when` and `paths` only say which changes it applies to."""
        return bool(self.must_pass or self.also_change)

    @property
    def has_trigger(self) -> bool:
        return bool(self.when or self.paths) and not self.is_requirement

    @property
    def is_checked(self) -> bool:
        """Whether code, and not only a reader, can tell where it applies."""
        return bool(self.when or self.paths or self.must_pass or self.also_change)

    @property
    def instruction_files(self) -> tuple[str, ...]:
        """The instruction files, such as CLAUDE.md, that already state this lesson."""
        return tuple(origin.rpartition("#")[0] for origin in self.origin if "#" in origin)

    def values(self) -> Json:
        return {name: getattr(self, name) for name in FIELDS}

    def filled_in(self) -> Json:
        """The fields that differ from their defaults."""
        return {n: value for n, value in self.values().items() if value != DEFAULTS[n]}

    def provenance(self) -> str:
        """Where it came from, such as `recorded by agent codex, 2026-01-31`.

        Safe to show unquoted: the author and the date were checked when they were read.
        """
        if not self.recorded_by:
            return _WHENCE.get(self.source, "added by command")
        if self.recorded_by == BY_COMMAND:
            author = "added by command"
        else:
            author = f"recorded by {self.recorded_by.replace(':', ' ', 1)}"
        parts = [
            {"team": "team file", "user": "personal"}.get(self.source, ""),
            author + (" from the user's words" if self.said else ""),
            self.recorded_at[:10],
        ]
        return ", ".join(filter(None, parts))


FIELDS = {each.name: each for each in fields(Lesson) if each.metadata}
DEFAULTS: Json = {name: each.default for name, each in FIELDS.items()}
#: These are proven together.
TRIGGER_FIELDS = tuple(name for name, each in FIELDS.items() if each.metadata["trigger"])
_UNSET: Json = vars(Lesson())


class Sighting(NamedTuple):
    """One failure that happened, such as a wrong outcome or a confirmed antithesis."""

    slot: str
    """Its place in its source, which stays the same as the source grows."""
    at: str
    thesis: str
    text: str
    """Empty when nobody said why it failed."""
    failure_mode: str | None = None
    files: tuple[str, ...] = ()
    evidence: str = ""
    """What the failure looked like, to match later errors against. Never a ground truth."""


class Rating(NamedTuple):
    """How often one source's evidence confirmed, or refuted, a lesson that it was shown."""

    confirmed: int = 0
    refuted: int = 0


def lesson_id(task_type: str, fields: Lesson | Sighting, *, personal: bool = False) -> str:
    """The same on every machine. A lesson with no text is identified by its thesis."""
    from hashlib import blake2b  # Slow to load, and a hook seldom makes an id.

    said = normalized("NFKC", fields.text or fields.thesis).casefold()
    key = f"{task_type}\n{bool(fields.text)}\n{' '.join(said.split()).rstrip('.!')}"
    salt = b"personal" if personal else b""
    return "l_" + blake2b(key.encode(), digest_size=6, salt=salt).hexdigest()


def exact_id(task_type: str, fields: Lesson, *, personal: bool = False) -> str:
    """`lesson_id`, unless that would drop a capital or a sign. So two people who record `Mb` and
    `MB` do not write one line of the team file."""
    plain = lesson_id(task_type, fields, personal=personal)
    said = " ".join(_tokens(fields.text or fields.thesis))
    if said == said.casefold().rstrip(".!"):
        return plain
    return lesson_id(task_type, Lesson(text=plain + said.encode().hex()), personal=personal)


def repeats(first: Lesson | Sighting, second: Lesson | Sighting) -> bool:
    """Whether two lessons have the same words and symbols in the same order.

    Only spacing, commas, stops and the capital that starts a sentence may differ. Anything else
    can be the point of a correction, and a wrong merge would lose it.
    """
    if bool(first.text) != bool(second.text):
        return False
    one, other = first.text or first.thesis, second.text or second.thesis
    # Most pairs differ in their letters, which is far quicker to see.
    if one == other or _letters(one) != _letters(other):
        return one == other
    return _tokens(one) == _tokens(other)


def value_digest(value: Any) -> str:
    """Stands for a field's earlier value, without keeping its words."""
    return f"{checksum(json.dumps(value or None, sort_keys=True)):08x}"


def from_json(values: Json) -> Json:
    """Fields that we stored ourselves, with JSON's lists as tuples again."""
    return {name: tuple(v) if type(v) is list else v for name, v in values.items()}


@lru_cache(maxsize=64)
def _letters(text: str) -> str:
    return re.sub(r"\W+", "", normalized("NFKC", text).casefold())


def _tokens(text: str) -> list[str]:
    text = normalized("NFKC", text).replace("’", "'")
    if text.isupper() and len(text.split()) >= _SHOUTED:
        text = text.lower()
    return [
        token.lower() if _is_capitalized(token) and _starts_sentence(text, match.start()) else token
        for match in re.finditer(_TOKEN, text)
        if (token := match[1])
    ]


def _is_capitalized(word: str) -> bool:
    return word in ("A", "I") or (word.isalpha() and word[1:].islower())


def _starts_sentence(text: str, at: int) -> bool:
    before = text[max(at - 4, 0) : at]
    return not before.strip() or (before[-1].isspace() and before.rstrip()[-1] in _SENTENCE_END)
