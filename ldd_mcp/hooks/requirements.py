"""Refusing a commit, a push or a stop while a requirement is unmet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ldd_mcp.diff.change import Change
from ldd_mcp.errors import LddError
from ldd_mcp.hooks.call import HookCall
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.unchecked import skipped
from ldd_mcp.text import checksum

if TYPE_CHECKING:
    from ldd_mcp.requirements.unmet import Missing, Moment

_GIT_SECONDS = 3.0
#: No other line is parsed. A word after `git` may be an alias, unless it is one of the commonest.
_MAY_COMMIT_OR_PUSH = (
    r"commit|push|create|(?<![\w.])git(?:\.exe)?\s"
    r"(?!(?:status|diff|log|show|add|branch|checkout|stash|grep|fetch|pull)(?![\w-]))"
)
_TEXT_SHOWN, _COMMAND_SHOWN = 300, 200

_WHAT_IS_MISSING = {
    "never": "{command} was never run here.",
    "failed": "{command} failed ({plain}).",
    "narrowed": "{command} ran only narrowed, as {detail}. Run all of it.",
    "no_verdict": "{command} gave no verdict: it {plain}.",
    "stale": "{command} is stale: {detail} has changed since it ran.",
    "ungated": "{command} is in this line, but its failure would not stop the {before}. "
    "Run it first, or join it by && with no pipe.",
    "edited": "{command} would be stale, since {detail} may edit files later. Run it after that.",
    "also_change": "{detail} changes, and {companions} does not.",
}
_IF_WARNED = "Do that, then {before}. If it does not apply, say why and send this again."
_IF_BLOCKED = "It will be refused until then. If you cannot, ask the user."
_AT_STOP = "Do that before you finish, or tell the user why not."


def refusal(call: HookCall) -> str | None:
    lessons = _falling_due(call, "commit", "push")
    if not lessons or not re.search(_MAY_COMMIT_OR_PUSH, call.hook.command):
        return None
    # Imported late: few commands commit or push.
    from ldd_mcp.requirements.attempts import attempts_in

    for attempt in attempts_in(call.hook.command, Path(call.hook.command_folder).resolve()):
        from ldd_mcp.diff.trees import Trees
        from ldd_mcp.requirements.staging import change_of
        from ldd_mcp.requirements.unmet import Moment

        own = [each for each in lessons if each.before == attempt.before]
        if not own or not (root := attempt.root_in(call.project)):
            continue
        try:
            if not attempt.line.parsed:
                raise LddError("the command line could not be parsed.")
            trees = Trees.of(root, timeout=_GIT_SECONDS)
            if trees or root in attempt.top.parents:
                change = change_of(attempt, root, _GIT_SECONDS)
                if text := _judge(call, Moment(call.store, root, trees, change, attempt), own):
                    return text
        except (LddError, OSError) as error:
            _unchecked(call, own, error)
    return None


def at_stop(call: HookCall, changed: Sequence[Change]) -> str:
    """`changed` is this conversation's work in the project's work tree."""
    if not changed or not (lessons := _falling_due(call, "stop")):
        return ""
    from ldd_mcp.diff.trees import Trees
    from ldd_mcp.requirements.unmet import Moment

    root, state = call.project.root, call.conversation.read()
    written = call.conversation.written().get(root, {})
    work = f"settled {checksum(ascii([(path, sorted(written[path])) for path in written]))}"
    # What has changed since this work was settled is the user's doing.
    if work in state.reminded and str(root) not in state.touched:
        return ""
    try:
        trees = Trees.of(root, timeout=_GIT_SECONDS)
        text = _judge(call, Moment(call.store, root, trees, changed), lessons)
        if not (text and any(each.severity == "block" for each in lessons)):
            with call.conversation.update() as state:
                state.remind_once(work)
        return text
    except (LddError, OSError) as error:
        _unchecked(call, lessons, error)
        return ""


def let_through(call: HookCall) -> list[str]:
    """For the receipt: what went ahead with a warning unmet, since this was last asked."""
    if not call.conversation.read().let_through:
        return []
    with call.conversation.update() as state:
        lesson_ids, state.let_through = state.let_through, []
    lessons = (call.lessons[id_] for id_ in dict.fromkeys(lesson_ids) if id_ in call.lessons)
    return [f"a {each.before} was let through without {_needs(each)}" for each in lessons]


def _falling_due(call: HookCall, *moments: str) -> list[Lesson]:
    return [
        each for each in call.lessons.values() if each.is_requirement and each.before in moments
    ]


def _judge(call: HookCall, moment: "Moment", lessons: list[Lesson]) -> str:
    """The refusal, unless all is met, or only warnings remain that this content was refused for."""
    from ldd_mcp import git
    from ldd_mcp.lessons.deliveries import interruptions

    before, missing = lessons[0].before, moment.missing(lessons)
    call.unchecked += moment.unchecked
    counted = (call.store, call.conversation.id, before)
    blocks = any(each.lesson.severity == "block" for each in missing)
    is_refused = blocks
    if missing:
        content = moment.tree.id if moment.tree else [each.added for each in moment.changes]
        place = (
            call.audience,
            moment.root,
            moment.attempt and git.head(moment.attempt.top),
            content,
        )
        keys = [(place, each.lesson.id, each.command, each.state) for each in missing]
        with call.conversation.update() as state:
            is_new = [state.remind_once(f"unmet {checksum(ascii(key))}") for key in keys]
            if moment.attempt and not blocks and not any(is_new):
                state.let_through += [each.lesson.id for each in missing]
        # If a warning is not remembered, it would refuse for ever.
        is_refused = blocks or (any(is_new) and call.conversation.remembered)
    if not is_refused:
        call.after_reply.append(lambda: interruptions.let_through(*counted, checked=not missing))
        return ""
    text = _worded(missing, before, blocks)
    call.count(before, text, dict.fromkeys(each.lesson.id for each in missing))
    call.after_reply.append(lambda: interruptions.refused(*counted))
    return text


def _worded(missing: list["Missing"], before: str, blocks: bool) -> str:
    from ldd_mcp.lessons.quoting import inline, lesson_line, quote, under_recorders

    entries: dict[Lesson, list[str]] = {}
    for each in missing:
        lesson = each.lesson
        # The sentences below say its terms.
        bare = replace(lesson, paths=(), must_pass="", also_change=())
        lines = entries.setdefault(lesson, [lesson_line(bare, _TEXT_SHOWN)])
        sentence = _WHAT_IS_MISSING[each.state].format(
            command=quote(each.command, _COMMAND_SHOWN),
            detail=quote(each.detail, _COMMAND_SHOWN),
            plain=inline(each.detail, _TEXT_SHOWN),
            companions=quote(" or ".join(lesson.also_change), _COMMAND_SHOWN),
            before=before,
        )
        lines.append(f"  {sentence}")
    listed = under_recorders((lesson, "\n".join(lines)) for lesson, lines in entries.items())
    if before == "stop":
        return "\n".join(["ldd: this project requires more of your change.", *listed, _AT_STOP])
    heading = f"ldd: this command was not run, because a {before} here requires more."
    advice = _IF_BLOCKED if blocks else _IF_WARNED.format(before=before)
    return "\n".join([heading, *listed, advice])


def _needs(lesson: Lesson) -> str:
    from ldd_mcp.lessons.quoting import quote

    companion = f"a change to {' or '.join(lesson.also_change)}" if lesson.also_change else ""
    return quote(", ".join(filter(None, (lesson.must_pass, companion))), _COMMAND_SHOWN)


def _unchecked(call: HookCall, lessons: list[Lesson], error: Exception) -> None:
    """A fault of ours never holds the agent up."""
    sentence = f"What a {lessons[0].before} requires was not checked: {error}"
    call.unchecked.append(skipped(sentence, blocks=any(e.severity == "block" for e in lessons)))
