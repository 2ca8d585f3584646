import os
import traceback
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from ldd_mcp import git
from ldd_mcp.cli.options import project_option, say, say_json, with_endpoint
from ldd_mcp.config import Endpoint
from ldd_mcp.diff.changes import Changes
from ldd_mcp.errors import LddError
from ldd_mcp.lessons.unchecked import skipped
from ldd_mcp.project import Project, find_project
from ldd_mcp.review import formats, scope
from ldd_mcp.review.service import ReviewResult, review
from ldd_mcp.text import one_line, printable

if TYPE_CHECKING:
    from ldd_mcp.review.judged import JudgedReview

_FINDING, _FAULT = 1, 2
_NOTHING_STAGED = (
    "Nothing is staged, so nothing was checked. `pre-commit run --all-files` gives no change to "
    "review: use `--from-ref BASE --to-ref HEAD`."
)


class ReviewFault(click.ClickException):
    """Status 1 means a finding here, so a fault needs a status of its own."""

    exit_code = _FAULT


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
@click.option("--packet", is_flag=True, help="Print what a skeptic needs to judge the change.")
@click.option("--part", type=click.IntRange(1), metavar="N", help="Which packet. Default: 1.")
@click.option(
    "--verdicts",
    type=click.File("rb"),
    multiple=True,
    metavar="FILE",
    help="Apply a skeptic's replies; - reads stdin. Repeatable.",
)
@click.option("--auto", is_flag=True, help="Have a model play the skeptic.")
@with_endpoint
@project_option
def command(
    staged: bool,
    base: str | None,
    diff: IO[bytes] | None,
    output_format: str,
    strict: bool,
    packet: bool,
    part: int | None,
    verdicts: tuple[IO[bytes], ...],
    auto: bool,
    endpoint: Endpoint | None,
    project: str | None,
) -> None:
    """Check a change against the lessons, or have a skeptic judge it.

    By default the change is all that is uncommitted, new files included. The status is 2 for a
    fault or an unchecked block, 1 if a finding blocks, and otherwise 0.
    """
    if staged + (base is not None) + (diff is not None) > 1:
        raise click.UsageError("Give only one of --staged, --base and --diff.")
    if packet + bool(verdicts) + auto > 1:
        raise click.UsageError("Give only one of --packet, --verdicts and --auto.")
    if part and not packet:
        raise click.UsageError("--part goes with --packet.")
    if packet and output_format not in ("text", "json"):
        raise click.UsageError("A packet's format is text or json.")
    if diff is not None and diff in verdicts:
        raise click.UsageError("Only one of --diff and --verdicts can read standard input.")
    try:
        found = find_project(project)
        # A personal lesson must not reach a teammate. But verdicts are on a packet that had it.
        is_published = output_format in ("github", "sarif")
        if is_published and not verdicts:
            found = found.without_personal()
        with closing(_changes(found.root, staged, base, diff)) as changes:
            if packet or verdicts or auto:
                # Imported late, so that a review before each commit does not load pydantic.
                from ldd_mcp.review.judged import JudgedReview

                judged = JudgedReview(found, changes, on_branch=diff is None)
                if packet:
                    _print_packet(judged, part or 1, output_format)
                    return
                if auto:
                    result = judged.by_model(endpoint, partial(say, err=True))
                else:
                    result = judged.by_replies(verdicts)
            else:
                result = review(found, changes, on_branch=diff is None)
        if is_published:
            result = result.without_personal()
        if staged and not result.files and os.environ.get("PRE_COMMIT") and not _pre_commit_refs():
            result.unchecked.append(skipped(_NOTHING_STAGED))
        _print(result, output_format, found)
    except BrokenPipeError:
        raise SystemExit(_FAULT) from None
    except (LddError, OSError) as error:
        raise ReviewFault(printable(str(error))) from error
    except MemoryError:
        raise ReviewFault(
            "Memory ran out, so the change went unchecked. Give the job more, or review fewer "
            "files at once with --diff."
        ) from None
    except Exception as error:
        # Python's own status, 1, would read as a finding.
        say(traceback.format_exc(), err=True)
        raise ReviewFault("ldd-mcp has a bug, so the change went unchecked.") from error
    if result.misses_a_block:
        raise SystemExit(_FAULT)
    if any(strict or result.blocks(finding) for finding in result.findings):
        raise SystemExit(_FINDING)


def _changes(root: Path, staged: bool, base: str | None, diff: IO[bytes] | None) -> Changes:
    if diff is not None:
        return scope.in_diff(root, diff)
    if base is not None:
        return scope.since_branching_from(root, base)
    if staged and (refs := _pre_commit_refs()):
        return scope.since_branching_from(root, *refs)
    return scope.staged(root) if staged else scope.uncommitted(root)


def _pre_commit_refs() -> tuple[str, str] | None:
    """What `pre-commit run --from-ref` was given. Nothing is staged then."""
    base = os.environ.get("PRE_COMMIT_FROM_REF")
    return (base, os.environ.get("PRE_COMMIT_TO_REF") or "HEAD") if base else None


def _print_packet(judged: "JudgedReview", part: int, output_format: str) -> None:
    packets = judged.packets()
    if part > len(packets.parts):
        raise LddError(f"There is no part {part:,}: the last is {len(packets.parts):,}.")
    _warn(judged.unjudged.warnings)
    if output_format == "json":
        say_json(packets.as_json(part))
    else:
        say(packets.as_text(part))
        say(packets.summary(part), err=True)
    if judged.unjudged.misses_a_block:
        raise SystemExit(_FAULT)


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(f"Warning: {one_line(warning)}", err=True)


def _print(result: ReviewResult, output_format: str, project: Project) -> None:
    _warn(result.warnings)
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
