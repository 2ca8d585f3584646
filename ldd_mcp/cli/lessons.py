from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from ldd_mcp.cli.options import Command, json_option, say, say_json, with_workspace
from ldd_mcp.lessons import service as lessons
from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.text import one_line, pluralize
from ldd_mcp.workspace import Workspace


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


def _wording_options(function: Command) -> Command:
    for option in (
        click.option("--files", "--file", multiple=True, metavar="PATH", help="Repeatable."),
        click.option("--failure-mode", metavar="NAME", help="A short name for the mistake."),
        click.option("--thesis", metavar="TEXT", help="The claim that turned out wrong."),
    ):
        function = option(function)
    return function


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
    """List lessons by task type, the most often seen first."""
    found = lessons.listed(
        workspace, task_type=task_type, retired=None if both else retired, limit=limit
    )
    nothing = "No lessons. They come from failed chains, or from `ldd-mcp lessons add`."
    _print(workspace, found, as_json, "No retired lessons." if retired else nothing)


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
    found = lessons.search(workspace, " ".join(words), task_type=task_type, limit=limit)
    _print(workspace, found, as_json, "No lesson matches.")


@command.command()
@click.argument("text")
@click.option("--task-type", required=True, metavar="TYPE", help="The task type that it primes.")
@_wording_options
@json_option
@with_workspace
def add(workspace: Workspace, task_type: str, as_json: bool, **fields: Any) -> None:
    """Add a lesson of your own."""
    lesson, is_new = lessons.add(workspace, task_type, fields)
    headline = "Added." if is_new else "Merged with a lesson that says the same."
    if lesson.retired:
        headline += f" It is retired; `ldd-mcp lessons restore {lesson.id}` brings it back."
    _print_one(lesson, as_json, headline)


@command.command()
@click.argument("lesson_id", metavar="ID")
@click.option("--text", "--lesson", metavar="TEXT", help="The lesson itself.")
@_wording_options
@json_option
@with_workspace
def edit(workspace: Workspace, lesson_id: str, as_json: bool, **fields: Any) -> None:
    """Reword a lesson. Its id and counts stay.

    An empty value clears the thesis, the failure mode or the files.
    """
    changes = {name: value for name, value in fields.items() if value not in (None, ())}
    if not changes:
        raise click.UsageError("Give --text, --thesis, --failure-mode or --files.")
    _print_one(lessons.edit(workspace, lesson_id, changes), as_json, "Edited.")


@command.command()
@click.argument("lesson_ids", metavar="ID...", nargs=-1, required=True)
@json_option
@with_workspace
def retire(workspace: Workspace, lesson_ids: tuple[str, ...], as_json: bool) -> None:
    """Stop showing lessons, even if the mistake recurs."""
    changed = lessons.set_retired(workspace, list(lesson_ids), True)
    _print(workspace, changed, as_json, headline=f"Retired {pluralize(len(changed), 'lesson')}.")


@command.command()
@click.argument("lesson_ids", metavar="ID...", nargs=-1, required=True)
@json_option
@with_workspace
def restore(workspace: Workspace, lesson_ids: tuple[str, ...], as_json: bool) -> None:
    """Show retired lessons again."""
    changed = lessons.set_retired(workspace, list(lesson_ids), False)
    _print(workspace, changed, as_json, headline=f"Restored {pluralize(len(changed), 'lesson')}.")


def _print(
    workspace: Workspace,
    found: Sequence[Lesson],
    as_json: bool,
    nothing: str = "",
    *,
    headline: str = "",
) -> None:
    if note := workspace.recaller.note:
        say(note, err=True)
    if as_json:
        say_json([asdict(lesson) for lesson in found])
    else:
        say("\n\n".join(filter(None, [headline, *map(_described, found)])) or nothing)


def _print_one(lesson: Lesson, as_json: bool, headline: str) -> None:
    if as_json:
        say_json(asdict(lesson))
    else:
        say(f"{headline}\n\n{_described(lesson)}")


def _described(lesson: Lesson) -> str:
    facts = [lesson.id, lesson.task_type, lesson.failure_mode, f"seen {lesson.seen:,}"]
    if lesson.confirmed or lesson.refuted:
        facts.append(f"confirmed {lesson.confirmed:,}, refuted {lesson.refuted:,}")
    lines = [
        "  ".join(filter(None, [*facts, "retired" if lesson.retired else None])),
        f"  {one_line(lesson.text) or '(It failed, and nobody said why.)'}",
    ]
    if lesson.thesis:
        lines.append(f"  Thesis: {one_line(lesson.thesis)}")
    if lesson.files:
        lines.append(f"  Files: {one_line(', '.join(lesson.files))}")
    return "\n".join(lines)
