"""Keeping `proven` and `severity` consistent with a lesson's trigger."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.lessons.triggers.proof import prove
from ldd_mcp.lessons.triggers.timed_search import open_searcher
from ldd_mcp.lessons.triggers.trigger import trigger_of

#: Seconds for a trigger from a file, which may hold many and is read by hooks.
_BRIEF_TIMEOUT = 0.05
#: Seconds for all of a file's triggers, which may all run away.
_FILE_SECONDS = 2.0

# A change is checked before the store's write lock is taken, and again under it.
_prove = lru_cache(maxsize=16)(prove)


def with_proof(fields: LessonFields, timeout: float) -> LessonFields:
    """With `proven` worked out. Refuses an unsound trigger, and `block` for an unproven one."""
    proven = _prove(trigger_of(fields), fields.bad, fields.good, timeout)
    if fields.severity == "block" and not proven:
        raise RuleViolation(
            "severity",
            "only a proven trigger can block",
            "Give --when, a --bad that it fires on and a --good that it is silent on, "
            "or use --severity warn",
        )
    return replace(fields, proven=proven)


def may_block(fields: LessonFields) -> bool:
    """Whether a trigger that came in a file is proven, whatever the file claims."""
    try:
        return prove(trigger_of(fields), fields.bad, fields.good, _BRIEF_TIMEOUT)
    except RuleViolation:
        return False


def proven_among(lessons: Mapping[str, LessonFields]) -> list[str]:
    """The ids of those whose examples prove their trigger, as far as time allows."""
    proven = []
    give_up = time.monotonic() + _FILE_SECONDS
    with closing(open_searcher()) as searcher:
        for id_, fields in lessons.items():
            if time.monotonic() > give_up:
                break
            with suppress(RuleViolation):
                if prove(trigger_of(fields), fields.bad, fields.good, _BRIEF_TIMEOUT, searcher):
                    proven.append(id_)
    return proven
