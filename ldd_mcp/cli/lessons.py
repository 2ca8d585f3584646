import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ldd_mcp.cli.options import Command, json_option, say, say_json, with_workspace
from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import decode, read_text
from ldd_mcp.lessons import bulk, describe, editing, field_checks, personal, sources, unchecked
from ldd_mcp.lessons.deliveries.summary import summarize
from ldd_mcp.lessons.feedback import batch_feedback, feedback, noisiest, trigger_feedback
from ldd_mcp.lessons.field_checks import typed_in
from ldd_mcp.lessons.lesson import FIELDS, TRIGGER_FIELDS, Lesson
from ldd_mcp.lessons.recording import record
from ldd_mcp.lessons.sharing import count_unshared
from ldd_mcp.lessons.weakening import weakened_here
from ldd_mcp.project import Project
from ldd_mcp.text import Json, one_line, pluralize
from ldd_mcp.workspace import Workspace

_METAVARS = {"name": "NAME", "paths": "PATH", "phrases": "WORD", "globs": "GLOB", "regex": "REGEX"}
#: How many catches, and lessons that need a person, are shown above the list.
_LEADING = 10
_COMMITS_A_REPORT = 50
_NO_LESSONS = (
    "No lessons. An agent records one when you correct it. `ldd-mcp learn` finds some in your "
    "instruction files, and `ldd-mcp lessons add` takes your own."
)


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # `--project DIR` and `--json` may come before the subcommand, as well as after it.
        at = 0
        while at < len(args) and args[at].startswith("-"):
            if args[at] in ctx.help_option_names:
                return super().parse_args(ctx, [args[at]])
            at += 2 if args[at] in ("--project", "--task-type", "--limit") else 1
        return super().parse_args(
            ctx, [*(args[at : at + 1] or ["list"]), *args[:at], *args[at + 1 :]]
        )


@click.group("lessons", cls=_ListsByDefault)
def command() -> None:
    """List, search, add, edit and retire lessons.

    With no subcommand it lists them. `ldd-mcp forget ID` deletes one, and
    `ldd-mcp export --lessons` shares them with a team.
    """


_task_type_option = click.option("--task-type", metavar="TYPE", help="Only this task type.")


def _field_options(function: Command) -> Command:
    """An option for each field that a person may set, but for the text itself."""
    options = []
    for name, field in FIELDS.items():
        kind, meaning = field.metadata["kind"], field.metadata["meaning"]
        if not meaning or name == "text":
            continue
        flag = "--" + name.replace("_", "-")
        if kind in field_checks.CHOICES:
            choice = click.Choice(field_checks.CHOICES[kind])
            options.append(click.option(flag, type=choice, help=meaning))
        elif field.default == ():
            settings: Json = {"metavar": _METAVARS[kind], "help": f"{meaning} Repeatable."}
            spellings = dict.fromkeys((flag, flag.removesuffix("s")))
            options.append(click.option(*spellings, name, multiple=True, **settings))
        else:
            options.append(click.option(flag, metavar=_METAVARS.get(kind, "TEXT"), help=meaning))
    options += [
        click.option("--task-type", metavar="TYPE", help="Only for chains of this type."),
        click.option(
            "--user", is_flag=True, default=None, help="For all your projects, and never shared."
        ),
        click.option("--scope", type=click.Choice(["project", "user"]), help="user is --user."),
        click.option("--replaces", metavar="ID", help="Retire the lesson that this corrects."),
        click.option("--candidate", "origin", metavar="ID", help="Its source in `ldd-mcp learn`."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def _given(project: Project, options: Json) -> Json:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if given.pop("user", False):
        given["scope"] = "user"
    for name in given.keys() & {"paths", "also_change"}:
        given[name] = typed_in(
            project, Path.cwd().resolve(), field_checks.read_field(name, given[name])
        )
    return given


@command.command("list")
@_task_type_option
@click.option("--retired", is_flag=True, help="The retired lessons instead.")
@click.option("--all", "both", is_flag=True, help="The retired lessons too.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="At most this many.")
@json_option
@with_workspace
def list_(
    workspace: Workspace,
    task_type: str | None,
    retired: bool,
    both: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List lessons, after what they have caught and cost."""
    task_type = None if task_type is None else field_checks.read_given_task_type(task_type)
    with workspace.store.read() as db:
        every = sources.all_lessons(db, workspace.project)
    found = [
        each
        for each in every
        if task_type in (None, each.task_type) and (both or each.retired == retired)
    ][:limit]
    if as_json:
        _print(workspace, found, as_json)
        return
    gaps: list[unchecked.Unchecked] = []
    in_use = sources.active_lessons(workspace.project, unchecked=gaps, store=workspace.store)
    summary = summarize(workspace.store, in_use)
    for line in unchecked.describe(gaps):
        say(line, err=True)
    _print_weakened(workspace)
    described = [describe.as_text(each, summary.lessons.get(each.id)) for each in found]
    nothing = "No retired lessons." if retired else _NO_LESSONS
    parts = [
        summary.text(_LEADING) if every else "",
        noisiest(workspace.project, in_use, timeout=workspace.settings.trigger_timeout),
        *(described or [nothing]),
        _sharing_hint(workspace),
    ]
    say("\n\n".join(filter(None, parts)))


def _sharing_hint(workspace: Workspace) -> str | None:
    if not workspace.project.team_lessons_path.exists() or not workspace.store.exists():
        return None
    with workspace.store.read() as db:
        unshared = count_unshared(db, workspace.project)
    behind = f"The team file is behind on {pluralize(unshared, 'lesson')}."
    return f"{behind} Run `ldd-mcp export --lessons`, and commit it." if unshared else None


@command.command()
@click.argument("words", nargs=-1, required=True)
@_task_type_option
@click.option("--limit", type=click.IntRange(1, 1000), default=10, metavar="N", help="Default: 10.")
@json_option
@with_workspace
def search(
    workspace: Workspace, words: tuple[str, ...], task_type: str | None, limit: int, as_json: bool
) -> None:
    """Find the lessons nearest to WORDS.

    Faint matches are listed too. `ldd-mcp prime-antithesis` shows what an agent would get.
    """
    if not (text := field_checks.read_text(" ".join(words), "words")):
        raise RuleViolation("words", "is blank", "Say what to look for")
    task_type = None if task_type is None else field_checks.read_given_task_type(task_type)
    found = workspace.recaller.browse(text, task_type=task_type, limit=limit)
    _print(workspace, found, as_json, "No lesson matches.")


@command.command()
@click.argument("text", required=False)
@click.option("--from", "source", metavar="FILE", help="JSON lines of lessons; - for stdin.")
@_field_options
@json_option
@with_workspace
def add(workspace: Workspace, source: str | None, as_json: bool, **options: Any) -> None:
    """Add a lesson of your own.

    Without --task-type it holds for the whole project. With --from, the other options are
    defaults for each line.
    """
    given = _given(workspace.project, options)
    if ("text" in given) == (source is not None):
        raise click.UsageError("Give the lesson's TEXT, or --from FILE, but not both.")
    if source is not None:
        _add_lines(workspace, source, given, as_json)
        return
    timeout = workspace.settings.trigger_timeout
    recorded = record(workspace.store, bulk.as_draft(given), timeout=timeout)
    told = feedback(workspace.store, recorded, timeout=timeout)
    headline = "Added." if recorded.is_new else "Merged with a lesson that says the same."
    _print_one(recorded.lesson, as_json, headline, told)
    _hint_at_user_hooks(workspace, [recorded.lesson])


def _try_triggers(project: Project, lessons: list[Lesson], timeout: float) -> None:
    tried = left = 0

    def progress(done: int, total: int) -> None:
        nonlocal tried, left
        tried, left = done, total - done
        if done % _COMMITS_A_REPORT == 0 or not left:
            say(f"Tried the triggers on {done:,} of {pluralize(total, 'commit')}.", err=True)

    lines = batch_feedback(project, lessons, timeout=timeout, progress=progress)
    if left:
        say(f"Stopped after the newest {pluralize(tried, 'commit')}, to keep this quick.", err=True)
    for line in lines:
        say(line)


def _add_lines(workspace: Workspace, source: str, defaults: Json, as_json: bool) -> None:
    text = (
        decode(sys.stdin.buffer.read(), "The input") if source == "-" else read_text(Path(source))
    )
    timeout = workspace.settings.trigger_timeout
    result = bulk.record_lines(workspace.store, text, defaults, timeout=timeout)
    if as_json:
        say_json([_as_json(each.lesson) for each in result.recorded])
    else:
        new = sum(each.is_new for each in result.recorded)
        known = len(result.recorded) - new
        say(
            f"Added {pluralize(new, 'lesson')}."
            + (f" {known:,} already on record." if known else "")
        )
        changed = [each.lesson for each in result.recorded if each.is_new or each.changed]
        _try_triggers(workspace.project, changed, timeout)
    _hint_at_user_hooks(workspace, [each.lesson for each in result.recorded])
    if result.unknown_fields:
        say(
            f"Unknown fields ignored: {one_line(', '.join(sorted(result.unknown_fields)), 200)}.",
            err=True,
        )
    for fault in result.faults:
        say(fault, err=True)
    if result.faults:
        raise LddError(
            f"Skipped {pluralize(len(result.faults), 'line')}. Mend the file and add it again: "
            "no lesson is added twice."
        )


@command.command()
@click.argument("lesson_id", metavar="ID")
@click.option("--text", "--lesson", metavar="TEXT", help=FIELDS["text"].metadata["meaning"])
@_field_options
@json_option
@with_workspace
def edit(workspace: Workspace, lesson_id: str, as_json: bool, **options: Any) -> None:
    """Change a lesson. Its id and counts stay.

    An empty value clears a field. A changed trigger is proven again. A new --task-type or
    --scope gives the lesson a new id.
    """
    if not (changes := _given(workspace.project, options)):
        raise click.UsageError("Give --text, or another field to change. See --help.")
    timeout, task_type = workspace.settings.trigger_timeout, changes.pop("task_type", None)
    lesson = editing.edit(
        workspace.store,
        lesson_id,
        changes,
        timeout=timeout,
        task_type=None if task_type is None else field_checks.read_given_task_type(task_type),
        replaces=changes.pop("replaces", None),
        scope=changes.pop("scope", None),
    )
    told = {}
    if changes.keys() & set(TRIGGER_FIELDS) - {"severity"}:
        told = trigger_feedback(workspace.project, lesson, timeout=timeout)
    _print_one(lesson, as_json, "Edited.", told)
    _hint_at_user_hooks(workspace, [lesson])
    _print_weakened(workspace)


@command.command()
@click.argument("lesson_ids", metavar="ID...", nargs=-1, required=True)
@json_option
@with_workspace
def retire(workspace: Workspace, lesson_ids: tuple[str, ...], as_json: bool) -> None:
    """Stop showing lessons, even if the mistake recurs."""
    changed = editing.set_retired(workspace.store, lesson_ids, True)
    _print(workspace, changed, as_json, headline=f"Retired {pluralize(len(changed), 'lesson')}.")


@command.command()
@click.argument("lesson_ids", metavar="ID...", nargs=-1, required=True)
@json_option
@with_workspace
def restore(workspace: Workspace, lesson_ids: tuple[str, ...], as_json: bool) -> None:
    """Show retired lessons again."""
    changed = editing.set_retired(workspace.store, lesson_ids, False)
    _print(workspace, changed, as_json, headline=f"Restored {pluralize(len(changed), 'lesson')}.")


def _print(
    workspace: Workspace,
    found: Sequence[Lesson],
    as_json: bool,
    nothing: str = "",
    *,
    headline: str = "",
) -> None:
    _print_note(workspace)
    if as_json:
        say_json([_as_json(lesson) for lesson in found])
    else:
        say("\n\n".join(filter(None, [headline, *map(describe.as_text, found)])) or nothing)


def _print_note(workspace: Workspace) -> None:
    with workspace.store.read() as db:
        note = workspace.recaller.note or sources.note(db, workspace.project)
    if note:
        say(note, err=True)
    _print_weakened(workspace)


def _print_weakened(workspace: Workspace) -> None:
    if workspace.store.exists():
        with workspace.store.read() as db:
            for lesson, how in weakened_here(db, workspace.project):
                say(f"The block {lesson.id} {how}.", err=True)


def _hint_at_user_hooks(workspace: Workspace, lessons: Iterable[Lesson]) -> None:
    is_personal = any(each.scope == "user" for each in lessons)
    if is_personal and (hint := personal.install_hint(workspace.project)):
        say(hint, err=True)


def _print_one(lesson: Lesson, as_json: bool, headline: str, told: Json) -> None:
    if as_json:
        say_json(_as_json(lesson) | {name: v for name, v in told.items() if name != "note"})
        return
    parts = [headline, describe.as_text(lesson), describe.feedback_text(told)]
    say("\n\n".join(filter(None, parts)))


def _as_json(lesson: Lesson) -> Json:
    return asdict(lesson) | {"standing": lesson.standing, "scope": lesson.scope}
