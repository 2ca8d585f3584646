"""Learned lessons whose instruction file now says the opposite."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ldd_mcp.instructions import (
    MARK_LENGTH,
    digest,
    opening_mark,
    plain_words,
    visible_lines,
    with_imports,
)
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.unchecked import Unchecked, skipped

if TYPE_CHECKING:
    from ldd_mcp.words.stance import Stance

#: How many lines a rule may be wrapped over.
_WRAPPED = 20


def reversed_rules(root: Path, lessons: Iterable[Lesson]) -> list[Unchecked]:
    """One for each lesson that must stay silent. A rule that was only deleted is not reversed."""
    files: dict[str, _RuleFile] = {}
    found = []
    for lesson in lessons:
        for origin in lesson.origin:
            name, _, key = origin.rpartition("#")
            if not name:
                continue
            if name not in files:
                files[name] = _RuleFile(root, name)
            if files[name].reverses(lesson, key):
                said = (
                    f"{lesson.id} is silent and needs a person: {name}, from which it was learned, "
                    f"now says the opposite. Run `ldd-mcp lessons retire {lesson.id}`, "
                    "or put the rule back."
                )
                found.append(skipped(said, blocks=lesson.severity == "block", lesson_id=lesson.id))
                break
    return found


class _RuleFile:
    def __init__(self, root: Path, name: str) -> None:
        texts = with_imports(root, name, []) if os.path.lexists(root / name) else ()
        self._lines = [line for _, text in texts for line, _ in visible_lines(text) if line.strip()]
        self._places: dict[str, list[int]] = {}
        for at, line in enumerate(self._lines):
            self._places.setdefault(opening_mark(line), []).append(at)

    def reverses(self, lesson: Lesson, key: str) -> bool:
        mark, rest = key[:MARK_LENGTH], key[MARK_LENGTH:]
        places = self._places.get(mark, [])
        spans = (self._lines[at : at + n + 1] for n in range(_WRAPPED) for at in places)
        if not self._lines or any(digest("\n".join(span), MARK_LENGTH) == rest for span in spans):
            return False
        if places:
            return _opposes([_stance(self._lines[at]) for at in places], lesson)
        return mark in self._opposite_marks or _opposes(self._stances, lesson)

    @cached_property
    def _opposite_marks(self) -> set[str]:
        from ldd_mcp.words.stance import opposites

        return {opening_mark(each) for line in self._lines for each in opposites(plain_words(line))}

    @cached_property
    def _stances(self) -> "list[Stance]":
        # A line that starts in lower case is the rest of a sentence, whose "never" it may lack.
        joined = re.sub(r"\n\s*(?=[a-z`])", " ", "\n".join(self._lines))
        return [_stance(line) for line in joined.split("\n") if not line.startswith("#")]


def _stance(rule: str) -> "Stance":
    # Imported late, so that hooks pay for it only once a rule has changed.
    from ldd_mcp.words.stance import Stance, gist

    return Stance.of(gist(rule))


def _opposes(lines: "list[Stance]", lesson: Lesson) -> bool:
    """Whether a line asks for what the lesson bans, or bans what it asks for, and none agrees."""
    from ldd_mcp.words.stance import terms

    own, good = _stance(lesson.text), terms(lesson.good)
    asked: set[str] = set().union(*own.wanted)
    # The examples show what a rule such as "always use pnpm" rules out.
    shown = [word for word in terms(lesson.bad) if good and word not in good][:1]
    bans = own.bans or ([shown] if shown and shown[0] not in asked else [])
    subject = own.words.union(terms(" ".join((lesson.bad, lesson.good, *lesson.topics))))
    opposed = False
    for line in lines:
        wanted: set[str] = set().union(*line.wanted)
        allows = any(ban[0] in wanted and _mostly(ban, wanted) for ban in bans)
        forbids = any(ban[0] in asked and _mostly(ban, asked) for ban in line.bans)
        is_on_subject = _mostly(line.words, subject)
        if is_on_subject and any(ban[0] in line.banned for ban in bans):
            return False
        opposed |= (allows and forbids) or (is_on_subject and (allows or forbids))
    return opposed


def _mostly(words: Collection[str], among: set[str]) -> bool:
    return 2 * sum(word in among for word in words) > len(words)
