"""Judging a shell line one command at a time, in the narrowest way that the examples allow."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

from ldd_mcp import shell
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.triggers.patterns import Limit, Searchable, spans
from ldd_mcp.shell import Command

_DATA = '"…"'
#: Even one word that is quoted for these is only text.
_TAKE_TEXT = ("echo", "printf", "grep", "egrep", "rg", "ag", "sed", "awk", "jq", "pgrep")
#: These run what is quoted for them, in a way that we do not follow.
_RUN_TEXT = ("sh", "bash", "zsh", "ssh", "su", "parallel", "pwsh", "powershell", "cmd")
_MAX_SPANNED = 12


class _View(NamedTuple):
    """Each flag widens what a trigger reads. A lesson gets the first view that its examples fit."""

    data: bool = False
    """Quoted text and here-documents count."""
    joined: bool = False
    """A command is read together with those after it."""
    wrapped: bool = False
    """A command is only read with all that precedes it, such as `CI=1` or `timeout 60`."""
    unless_anywhere: bool = False
    """Another command of the line can show compliance."""


def breach(
    lesson: Lesson, line: str, limit: Limit, is_in_place: Callable[[Command], bool]
) -> str | None:
    """The first command on which the trigger fires."""
    # This spares most lessons the work of finding their view.
    if not Searchable([_every_form(line)]).candidates(lesson.when):
        return None
    view = _view(lesson.when, lesson.unless, lesson.bad, lesson.good, limit.timeout)
    return next(_breaches(lesson.when, lesson.unless, line, view, limit, is_in_place), None)


@lru_cache(maxsize=4096)
def _view(when: str, unless: str, bad: str, good: str, timeout: float) -> _View | None:
    """None if the examples only work on the line as it was typed."""
    if not bad:
        return _View(data="'" in when or '"' in when)

    def fires(line: str, view: _View | None) -> bool:
        return any(_breaches(when, unless, line, view, Limit(timeout), lambda _: True))

    views = [*(_View(*flags) for flags in product((False, True), repeat=4)), None]
    views.sort(key=lambda view: sum(view) if view else len(_View._fields) + 1)
    on_bad = []
    for view in views:
        if fires(bad, view):
            if not (good and fires(good, view)):
                return view
            on_bad.append(view)
    return on_bad[0] if on_bad else None


@lru_cache(maxsize=8)
def _every_form(line: str) -> str:
    commands = shell.parse(line).commands
    forms = [
        form + tail
        for data in (False, True)
        for command in commands
        for tail in {"", "".join(_following(commands, command, data))}
        for form in _forms(command, data or _runs_text(commands, command))
    ]
    return "\n".join(dict.fromkeys([_as_typed(line), *forms]))


def _breaches(
    when: str,
    unless: str,
    line: str,
    view: _View | None,
    limit: Limit,
    is_in_place: Callable[[Command], bool],
) -> Iterator[str]:
    def excused(text: str) -> bool:
        return bool(unless and spans(unless, text, limit, True))

    commands, parsed, _ = shell.parse(line)
    typed = _as_typed(line)
    as_text = (view is None or not parsed) and spans(when, typed, limit, True)
    if as_text and not excused(typed) and (not commands or any(map(is_in_place, commands))):
        yield line
    if view is None or (view.unless_anywhere and excused(_every_form(line))):
        return
    # A pattern that names an operator may span commands, though its example does not.
    may_span = view.joined or bool(re.search(r"\\\||\[\|\]|&&", when))
    for command in filter(is_in_place, commands):
        forms = _forms(command, view.data or _runs_text(commands, command))
        following = _following(commands, command, view.data) if may_span else []
        for form in forms[:1] if view.wrapped else forms:
            alone = not view.joined and spans(when, form, limit, True)
            ends = [len(form)] if alone else []
            if may_span:
                found = spans(when, form + "".join(following), limit, True)
                ends += [
                    end
                    for start, end in found
                    if start < len(form) and (view.joined or end > len(form))
                ]
            if ends:
                shown = [*_forms(command, True), form + _up_to(following, ends[0] - len(form))]
                shown += [f"{name}={value}" for name, value in command.environment.items()]
                if not excused("\n".join(shown)):
                    yield command.source or line
                    break


def _up_to(following: Sequence[str], length: int) -> str:
    """The commands that a match of this much more text reaches into."""
    text = ""
    for part in following:
        text += part if len(text) < length else ""
    return text


def _as_typed(line: str) -> str:
    return re.sub(r"\\\r?\n", "", line).replace("\r\n", "\n")


def _following(commands: Sequence[Command], command: Command, data: bool) -> list[str]:
    later = [
        each
        for each in commands[command.index + 1 :][:_MAX_SPANNED]
        if each.substituted == command.substituted
    ]
    return [f" {each.joined_by} {_forms(each, data)[0]}".replace(" ;", ";", 1) for each in later]


def _runs_text(commands: Sequence[Command], command: Command) -> bool:
    """As `ssh host 'CMD'`, `docker exec box sh -c 'CMD'` and `echo 'CMD' | sh` do."""
    fed = commands[command.index + 1 : command.index + 2] if command.piped else []
    return (
        command.program in _RUN_TEXT
        or any(each.program in _RUN_TEXT for each in fed)
        or any(
            a in _RUN_TEXT and b.startswith("-") and "c" in b for a, b in pairwise(command.words)
        )
    )


def _forms(command: Command, data: bool) -> list[str]:
    """Ways to write a command: first with all its wrappers and options, then with fewer."""

    def shown(word: str, before: str = "") -> str:
        is_text = command.program in _TAKE_TEXT or re.fullmatch(
            r"-[a-z]*m|--message|--grep", before
        )
        if re.search(r"\s", word) or (is_text and word in command.quoted):
            return f'"{word}"' if data else _DATA
        return word

    words = command.words
    wrappers = list(map(shown, command.wrappers))
    arguments = [shown(word, before) for before, word in pairwise(words)]
    arguments += [
        f"{sign}{'' if sign.endswith('&') else ' '}{shown(target)}"
        for sign, target in command.redirections
    ]
    options = list(map(shown, command.git_options))
    heads = [[*wrappers[at:], *words[:1], *options] for at in range(min(len(wrappers), 9) + 1)]
    heads += [[*wrappers, *words[:1]], words[:1], [command.program]]
    forms = [" ".join([*head, *arguments]).strip() for head in heads]
    if data:
        forms = [
            f"{form}\n{command.stdin}".rstrip() for form in (*forms, _as_typed(command.source))
        ]
    return list(dict.fromkeys(forms))
