import sys
import textwrap
from collections.abc import Sequence
from functools import partial
from itertools import groupby, islice

import click

from ldd_mcp.cli.options import json_option, say, say_json, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import LddError
from ldd_mcp.learn import service
from ldd_mcp.learn.candidate import Candidate
from ldd_mcp.learn.service import OpenCandidates, Page
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace

_PAGE_SIZE = 40
#: Most of a long history is ordinary requests, and each one sent to a model has a cost.
_MESSAGES_FOR_A_MODEL = 200
_ASK_AGENT = 'Tell your coding agent: "Use the learning-lessons skill."'
_INTERRUPTED = 130


@click.command("learn")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--conversations", is_flag=True, help="Also read what you typed in this project.")
@click.option("--page", type=click.IntRange(1, 10**9), metavar="N", help="Default: 1.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help=f"Candidates on a page (default: {_PAGE_SIZE}), or for --auto to decide.",
)
@click.option("--dismiss", is_flag=True, help="Never offer the candidates with these IDs again.")
@click.option("--auto", is_flag=True, help="Have a model record or dismiss each candidate.")
@json_option
@with_endpoint
@with_workspace
def command(
    workspace: Workspace,
    endpoint: Endpoint | None,
    ids: tuple[str, ...],
    conversations: bool,
    page: int | None,
    limit: int | None,
    dismiss: bool,
    auto: bool,
    as_json: bool,
) -> None:
    """List candidates for lessons, and store none.

    They come from instruction files such as CLAUDE.md, from debates' rulings, and from lessons
    that have no topics or trigger. An agent records them with the learning-lessons skill. One
    that was recorded or dismissed is not listed again.
    """
    if bool(ids) != dismiss:
        raise click.UsageError("--dismiss and the candidates' IDs go together: --dismiss ID...")
    if auto and (dismiss or page):
        raise click.UsageError("--auto takes neither --dismiss nor --page.")
    if dismiss:
        _dismiss(workspace, ids, as_json)
        return
    if auto:
        from ldd_mcp.model.chat import require

        endpoint = require(endpoint, keyless=f"Your agent needs no key. {_ASK_AGENT}")
    problems: list[str] = []
    with service.open_listing(
        workspace.project, problems, with_conversations=conversations, progress=_ProgressLine()
    ) as listing:
        if conversations and not listing.transcripts:
            problems.append(f"Found no conversation that was held in {workspace.project.root}.")
        for problem in problems:
            say(problem, err=True)
        if auto and endpoint:
            most = limit or (_MESSAGES_FOR_A_MODEL if conversations else None)
            _learn_by_model(workspace, endpoint, listing, most, as_json)
            return
        shown = Page.of(listing, page or 1, limit or _PAGE_SIZE)
    if as_json:
        say_json(_as_json(shown))
    else:
        say(_as_text(shown, conversations))


class _ProgressLine:
    """One line that is redrawn on a terminal, and elsewhere a line for each fifth of the work."""

    def __init__(self) -> None:
        self._fifths = 0

    def __call__(self, done: int, total: int) -> None:
        line = f"Reading conversations: {done / 1e6:,.1f} of {total / 1e6:,.1f} MB"
        if sys.stderr.isatty():
            click.echo(f"\r{line}", err=True, nl=done == total)
        elif (fifths := 5 * done // total if total else 5) > self._fifths:
            self._fifths = fifths
            say(line, err=True)


def _dismiss(workspace: Workspace, ids: Sequence[str], as_json: bool) -> None:
    dismissed = service.dismiss(workspace.project, ids)
    if as_json:
        say_json({"dismissed": dismissed})
    else:
        say(f"Dismissed {pluralize(len(dismissed), 'candidate')}.")


def _as_json(page: Page) -> dict[str, object]:
    return {
        "candidates": [each.as_json() for each in page.candidates],
        "total": page.total,
        "page": page.number,
        "pages": page.pages,
        "next_page": page.number + 1 if page.number < page.pages else None,
    }


def _as_text(page: Page, conversations: bool) -> str:
    if not page.total:
        more = " `ldd-mcp learn --conversations` also reads what you typed in past conversations."
        return "No candidates." + ("" if conversations else more)
    count = f"{pluralize(page.total, 'candidate')}"
    if not page.candidates:
        return f"There is no page {page.number:,}: {count} fill {pluralize(page.pages, 'page')}."
    groups = (
        "\n".join([heading, *map(_entry, members)])
        for heading, members in groupby(page.candidates, _heading)
    )
    if page.pages > 1:
        count += f", page {page.number:,} of {page.pages:,}"
    if page.number < page.pages:
        count += f" (next: --page {page.number + 1})"
    return "\n\n".join([*groups, f"{count}. To turn them into lessons, t{_ASK_AGENT[1:]}"])


def _heading(candidate: Candidate) -> str:
    """Printed once for neighbours that share it, to keep the output short."""
    paths = f" (paths: {', '.join(candidate.paths)})" if candidate.paths else ""
    context = candidate.context
    if context:
        context = f": {context}" if candidate.kind == "instruction" else f"\n{_indented(context)}"
    return f"{candidate.source}{paths}{context}"


def _entry(candidate: Candidate) -> str:
    return f"  [{candidate.id}] {_indented(candidate.text).lstrip()}"


def _indented(text: str) -> str:
    """Deeper than an id, so that no line of a candidate can pass for another candidate."""
    return textwrap.indent(text, "    ")


def _learn_by_model(
    workspace: Workspace,
    endpoint: Endpoint,
    listing: OpenCandidates,
    most: int | None,
    as_json: bool,
) -> None:
    import anyio

    from ldd_mcp.learn.model_learner import Learned, learn

    learned, candidates = Learned(), list(islice(listing, most))
    report = partial(say, err=True)
    try:
        if candidates:
            report(f"Sending {pluralize(len(candidates), 'candidate')} to {endpoint.model}.")
            anyio.run(learn, workspace, endpoint, candidates, learned, report)
    except KeyboardInterrupt:
        report("\nStopped. What was decided is kept. Run it again to go on.")
        raise SystemExit(_INTERRUPTED) from None
    except LddError as error:
        raise LddError(f"{error} What was decided is kept. Run it again to go on.") from error
    finally:
        unsent = listing.total - len(candidates)
        if as_json:
            say_json(vars(learned) | {"lessons": list(learned.lessons), "unsent": unsent})
        else:
            say(
                f"Recorded {pluralize(len(learned.lessons), 'lesson')} and dismissed "
                f"{pluralize(len(learned.dismissed), 'candidate')}."
                + (f" Run it again for the next of {unsent:,} more." if unsent else "")
                + (" `ldd-mcp lessons` lists them for you to check." if learned.lessons else "")
            )
    if learned.left:
        raise LddError(
            f"{endpoint.model} left {pluralize(len(learned.left), 'candidate')} undecided. "
            "Run it again, or name a stronger model."
        )
