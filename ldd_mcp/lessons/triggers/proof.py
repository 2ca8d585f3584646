"""Checking a trigger before it is stored: that it is valid, and what it does on its examples."""

from contextlib import closing, nullcontext

from ldd_mcp.errors import RuleViolation
from ldd_mcp.lessons.triggers.globs import MAX_GLOB
from ldd_mcp.lessons.triggers.scanner import command_lines, split_lines
from ldd_mcp.lessons.triggers.timed_search import (
    InvalidPattern,
    OutOfTime,
    Searcher,
    open_searcher,
)
from ldd_mcp.lessons.triggers.trigger import DEFAULT_TIMEOUT, RUNAWAY_REPAIR, Trigger


def prove(
    trigger: Trigger,
    bad: str | None,
    good: str | None,
    timeout: float = DEFAULT_TIMEOUT,
    shared: Searcher | None = None,
) -> bool:
    """Whether the trigger fires on `bad` and is silent on `good`.

    Raises RuleViolation if it is invalid, runs away on an example, or has a `when` that does not
    fire on `bad`. A trigger without `when` is never proven. Many proofs can use one `shared`
    searcher, since opening one may start a process.
    """
    check_fields(trigger)
    if not trigger.can_fire:
        return False
    with nullcontext(shared) if shared else closing(open_searcher()) as searcher:

        def matches(field: str, example: str | None) -> bool:
            pattern = trigger.when if field == "when" else trigger.unless
            split = command_lines if trigger.on == "command" else split_lines
            lines = [text for _, text in split(example)] if example else []
            return bool(pattern and _search(searcher, field, pattern, lines, timeout))

        fires, excused = matches("when", bad), matches("unless", bad)
        if not trigger.when:
            return False
        if not bad:
            raise RuleViolation(
                "bad", "a trigger needs an example", "Give the offending text that `when` matches"
            )
        if not fires and "\b" in trigger.when:
            raise RuleViolation(
                "when",
                "it does not fire on `bad`, and holds a backspace",
                r"In JSON, write a word boundary as \\b",
            )
        if not fires:
            raise RuleViolation(
                "when",
                "it does not fire on `bad`",
                "It is searched in one line at a time: make it match a single line of `bad`",
            )
        if excused:
            raise RuleViolation(
                "unless",
                "it matches `bad`, so the trigger does not fire there",
                "Make it match only text that shows the lesson was followed",
            )
        return bool(good) and (matches("unless", good) or not matches("when", good))


def check_fields(trigger: Trigger) -> None:
    """Raise RuleViolation for fields that make no sense together. Runs no pattern."""
    if trigger.on not in ("edit", "command"):
        raise RuleViolation("on", "it is neither edit nor command", "Give one of those")
    if trigger.on == "command" and not trigger.when:
        raise RuleViolation("when", "on: command needs it", "Give a pattern for the command")
    if trigger.unless and not trigger.can_fire:
        raise RuleViolation("unless", "there is no trigger to silence", "Give `when` or `paths`")
    for glob in trigger.paths:
        if len(glob) > MAX_GLOB:
            raise RuleViolation("paths", f"a glob is over {MAX_GLOB} characters", "Shorten it")
        if not glob.strip() or ".." in glob.replace("\\", "/").split("/"):
            raise RuleViolation(
                "paths",
                f"{glob!r} names nothing in the project",
                "Give a glob from the project's root, such as src/*.py",
            )


def _search(
    searcher: Searcher, field: str, pattern: str, lines: list[str], timeout: float
) -> list[int]:
    try:
        return searcher.search(pattern, lines, timeout)
    except InvalidPattern as error:
        raise RuleViolation(
            field, f"it is not a valid regular expression ({error})", "Write it in Python's syntax"
        ) from None
    except OutOfTime:
        raise RuleViolation(
            field, f"it ran away, and was cut off after {timeout:g} seconds", RUNAWAY_REPAIR
        ) from None
