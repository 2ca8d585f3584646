from contextlib import closing
from typing import IO

import click

from ldd_mcp import git
from ldd_mcp.cli.options import project_option, say, say_json
from ldd_mcp.errors import LddError
from ldd_mcp.project import Project, find_project
from ldd_mcp.review import formats, scope
from ldd_mcp.review.service import ReviewResult, review
from ldd_mcp.text import one_line, printable


class ReviewFault(click.ClickException):
    """Status 1 means a finding here, so a fault needs a status of its own."""

    exit_code = 2


@click.command("review")
@click.option("--staged", is_flag=True, help="Review what the next commit would add.")
@click.option("--base", metavar="REF", help="Review all that was added since branching from REF.")
@click.option("--diff", type=click.File("rb"), metavar="FILE", help="Review a diff; - reads stdin.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "github", "sarif"]),
    default="text",
    help="Default: text.",
)
@click.option("--strict", is_flag=True, help="Fail on any finding, not only on one that blocks.")
@project_option
def command(
    staged: bool,
    base: str | None,
    diff: IO[bytes] | None,
    output_format: str,
    strict: bool,
    project: str | None,
) -> None:
    """Check a change against the lessons' triggers.

    By default the change is all that is uncommitted, new files included. The status is 1 if a
    finding blocks, 2 for a fault, and otherwise 0.
    """
    if staged + (base is not None) + (diff is not None) > 1:
        raise click.UsageError("Give only one of --staged, --base and --diff.")
    try:
        found = find_project(project)
        if diff is not None:
            changes = scope.in_diff(found.root, diff)
        elif base is not None:
            changes = scope.since_branching_from(found.root, base)
        else:
            changes = scope.staged(found.root) if staged else scope.uncommitted(found.root)
        with closing(changes):
            result = review(found, changes)
    except (LddError, OSError) as error:
        raise ReviewFault(printable(str(error))) from error
    _print(result, output_format, found)
    if any(strict or result.blocks(finding) for finding in result.findings):
        raise SystemExit(1)


def _print(result: ReviewResult, output_format: str, project: Project) -> None:
    for warning in result.warnings:
        say(f"Warning: {one_line(warning)}", err=True)
    if output_format == "json":
        say_json(formats.as_json(result))
    elif output_format == "sarif":
        say_json(formats.as_sarif(result, git.prefix(project.root) or ""))
    elif output_format == "github":
        for line in formats.as_github(result, git.prefix(project.root) or ""):
            say(line)
    else:
        for line in formats.as_text(result):
            say(line)
