"""Keeping `proven` and `severity` consistent with a lesson's trigger."""

from dataclasses import replace
from functools import lru_cache

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.lesson import LessonFields
from ldd_mcp.lessons.triggers.proof import prove
from ldd_mcp.lessons.triggers.trigger import Trigger

#: Seconds for a trigger from a file, which may hold many and is read by hooks.
_BRIEF_TIMEOUT = 0.05

# A change is checked before the store's write lock is taken, and again under it.
_prove = lru_cache(maxsize=16)(prove)


def trigger_of(lesson: LessonFields) -> Trigger:
    return Trigger(lesson.when or None, lesson.unless or None, lesson.paths, lesson.on)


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
