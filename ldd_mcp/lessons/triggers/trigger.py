"""Whether a lesson's trigger is sound, and whether its examples prove it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from ldd_mcp.diff.change import example
from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.firing import fires
from ldd_mcp.lessons.triggers.globs import MAX_GLOB
from ldd_mcp.lessons.triggers.patterns import (
    DEFAULT_TIMEOUT,
    RUNAWAY_REPAIR,
    CutOff,
    InvalidPattern,
    check_syntax,
)
from ldd_mcp.lessons.unchecked import Unchecked

#: Seconds for a trigger from a file, which may hold many and is read by hooks.
_BRIEF_TIMEOUT = 0.05


def with_proof(lesson: Lesson, timeout: float) -> Lesson:
    """With `proven` worked out. Refuses an unsound trigger, and `block` for an unproven one."""
    proven = prove(lesson, timeout)
    if lesson.severity == "block" and not proven:
        raise RuleViolation(
            "severity",
            "only a proven trigger, a requirement or paths alone can block",
            "Give --when, a --bad that it fires on and a --good that it is silent on, "
            "or use --severity warn",
        )
    return replace(lesson, proven=proven)


def may_block(lesson: Lesson) -> bool:
    """Whether a trigger that came in a file is proven, whatever the file claims."""
    with suppress(RuleViolation):
        return prove(lesson, _BRIEF_TIMEOUT)
    return False


def prove(lesson: Lesson, timeout: float = DEFAULT_TIMEOUT) -> bool:
    """Whether the trigger fires on `bad` and is silent on `good`.

    Raises RuleViolation if it is invalid, runs away on an example, or has a `when` that does not
    fire on `bad`. A requirement, or `paths` alone, has nothing to prove: it counts as proven
    if it blocks, and is otherwise a reminder.
    """
    _check_fields(lesson)
    if invalid := _invalid_pattern(lesson):
        name, why = invalid
        raise RuleViolation(
            name, f"it is not a valid regular expression ({why})", "Write it in Python's syntax"
        )
    blocks = lesson.severity == "block"
    if lesson.is_requirement and not (lesson.when and lesson.bad):
        return blocks
    if not lesson.when:
        return blocks and bool(lesson.paths) and not lesson.unless
    if not lesson.bad:
        raise RuleViolation(
            "bad", "a trigger needs an example", "Give the offending text that `when` matches"
        )
    # `when` is tried alone first, so that a refusal names the pattern at fault.
    alone = replace(lesson, unless="")
    if not _fires(alone, lesson.bad, "when", timeout):
        if lesson.reads == "code" and _fires(
            replace(alone, reads="text"), lesson.bad, "when", timeout
        ):
            raise RuleViolation("reads", "`when` only matches a comment in `bad`", "Use `text`")
        raise RuleViolation(
            "when",
            "it does not fire on `bad`",
            r"Make it match one line of `bad`, or write \n where it should go on to the next",
        )
    if lesson.unless and not _fires(lesson, lesson.bad, "unless", timeout):
        raise RuleViolation(
            "unless",
            "it matches `bad`, so the trigger does not fire there",
            "Make it match only text that shows the lesson was followed",
        )
    if lesson.is_requirement and blocks:
        return True
    return bool(lesson.good) and not (
        _fires(alone, lesson.good, "when", timeout)
        and _fires(lesson, lesson.good, "unless", timeout)
    )


def invalid_among(lessons: Iterable[Lesson]) -> list[Unchecked]:
    """Every invalid trigger. A scan compiles only those that might fire."""
    return [
        Unchecked(lesson.id, "invalid", "", invalid[1], lesson.severity == "block")
        for lesson in lessons
        if (invalid := _invalid_pattern(lesson))
    ]


def _invalid_pattern(lesson: Lesson) -> tuple[str, str] | None:
    """The field whose pattern does not compile, and why."""
    for name, pattern in (("when", lesson.when), ("unless", lesson.unless)):
        try:
            check_syntax(pattern)
        except InvalidPattern as error:
            return name, str(error)
    return None


def _fires(lesson: Lesson, text: str, blamed: str, timeout: float) -> bool:
    try:
        return bool(fires(lesson, example(text), timeout))
    except InvalidPattern as error:
        raise RuleViolation(blamed, f"it cannot be run ({error})", "Simplify it") from None
    except CutOff:
        raise RuleViolation(
            blamed, f"it ran away, and was cut off after {timeout:g} seconds", RUNAWAY_REPAIR
        ) from None


def _check_fields(lesson: Lesson) -> None:
    """Raise RuleViolation for fields that make no sense together. Runs no pattern."""
    if lesson.on == "command" and not lesson.when:
        raise RuleViolation("when", "on: command needs it", "Give a pattern for the command")
    if lesson.unless and not (lesson.when or lesson.paths):
        raise RuleViolation("unless", "there is no trigger to silence", "Give `when` or `paths`")
    globs = [(name, glob) for name in ("paths", "also_change") for glob in getattr(lesson, name)]
    for name, glob in globs:
        if len(glob) > MAX_GLOB:
            raise RuleViolation(name, f"a glob is over {MAX_GLOB} characters", "Shorten it")
        if not glob.strip(" !") or ".." in glob.lstrip("!").replace("\\", "/").split("/"):
            raise RuleViolation(
                name,
                f"{glob!r} names nothing in the project",
                "Give a glob from the project's root, such as src/*.py",
            )
