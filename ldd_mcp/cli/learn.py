import math
import sys
import textwrap
from functools import partial
from itertools import groupby

import anyio
import click

from ldd_mcp.cli.options import json_option, say, say_json, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.errors import LddError
from ldd_mcp.learn import github, service
from ldd_mcp.learn.candidate import Candidate, Instance
from ldd_mcp.learn.model_learner import Learned, learn
from ldd_mcp.learn.service import Sources
from ldd_mcp.model.chat import require
from ldd_mcp.text import pluralize
from ldd_mcp.workspace import Workspace

_PAGE_SIZE = 40
#: Most of a long history is ordinary requests, and each one sent to a model has a cost.
_MESSAGES_FOR_A_MODEL = 200
_ASK_AGENT = 'Tell your coding agent: "Use the learning-lessons skill."'
_RECORD = f"To turn them into lessons, t{_ASK_AGENT[1:]}"
_UNDO = "To have one offered again: ldd-mcp learn --undo ID"
_INSTANCES_SHOWN, _FILES_SHOWN = 8, 30
_INTERRUPTED = 130


@click.command("learn")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--conversations", is_flag=True, help="Also read what you typed, and your notes.")
@click.option(
    "--reviews",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Also read pull requests' review comments, with gh or from a saved FILE.",
)
@click.option("--page", type=click.IntRange(1, 10**9), metavar="N", help="Default: 1.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help=f"Candidates on a page (default: {_PAGE_SIZE}), or for --auto to decide.",
)
@click.option("--dismiss", is_flag=True, help="Never offer the candidates with these IDs again.")
@click.option("--dismissed", is_flag=True, help="List the candidates that were dismissed.")
@click.option("--undo", is_flag=True, help="Offer the dismissed candidates with these IDs again.")
@click.option("--auto", is_flag=True, help="Have a model record or dismiss each candidate.")
@json_option
@with_endpoint
@with_workspace
def command(
    workspace: Workspace,
    endpoint: Endpoint | None,
    ids: tuple[str, ...],
    conversations: bool,
    reviews: str | None,
    page: int | None,
    limit: int | None,
    dismiss: bool,
    dismissed: bool,
    undo: bool,
    auto: bool,
    as_json: bool,
) -> None:
    """List candidates for lessons, the most useful first, and store none.

    They come from instruction files such as CLAUDE.md, from debates' rulings, and from lessons
    that have no topics or trigger. An agent records them with the learning-lessons skill. One
    that was recorded or dismissed is not listed again.
    """
    if dismiss + dismissed + undo + auto > 1:
        raise click.UsageError("Give only one of --dismiss, --dismissed, --undo and --auto.")
    if bool(ids) != (dismiss or undo):
        raise click.UsageError("IDs go with --dismiss or --undo, as in: --dismiss ID...")
    if auto and page:
        raise click.UsageError("--auto takes no --page.")
    if ids:
        changed = (service.undo if undo else service.dismiss)(workspace.store, ids)
        done = "restored" if undo else "dismissed"
        if as_json:
            say_json({done: changed})
        else:
            say(f"{done.capitalize()} {pluralize(len(changed), 'candidate')}.")
        return
    if auto:
        endpoint = require(endpoint, keyless=f"Your agent needs no key. {_ASK_AGENT}")
    sources = Sources(conversations, progress=_show_progress)
    if reviews:
        sources.comments = github.saved_comments(reviews, sources.problems)
    elif reviews is not None:
        root, progress = workspace.store.project.root, partial(say, err=True)
        sources.comments = github.fetched_comments(root, sources.problems, progress)
    found = service.candidates(workspace.store, sources, dismissed=dismissed)
    for problem in dict.fromkeys(sources.problems):
        say(problem, err=True)
    if auto and endpoint:
        say(_what_was_read(sources), err=True)
        has_messages = conversations or reviews is not None
        most = limit or (_MESSAGES_FOR_A_MODEL if has_messages else len(found))
        _learn_by_model(workspace, endpoint, found[:most], len(found[most:]), as_json)
        return
    page, size = page or 1, limit or _PAGE_SIZE
    shown, pages = found[(page - 1) * size : page * size], math.ceil(len(found) / size)
    if as_json:
        listed = {"candidates": [each.as_json() for each in shown], "total": len(found)}
        place = {"page": page, "pages": pages, "next_page": page + 1 if page < pages else None}
        say_json(listed | place | ({"read": sources.read} if sources.read else {}))
    else:
        say(_as_text(shown, len(found), page, pages, _UNDO if dismissed else _RECORD))
        say(_what_was_read(sources))


def _show_progress(done: int, total: int) -> None:
    """One line that is redrawn on a terminal, and elsewhere a line for each fifth of the work."""
    line = f"Reading conversations: {done:,} of {total:,}"
    if sys.stderr.isatty():
        click.echo(f"\r{line}", err=True, nl=done == total)
    elif 5 * done // total > 5 * (done - 1) // total:
        say(line, err=True)


def _what_was_read(sources: Sources) -> str:
    names = ", ".join(sources.read[:_FILES_SHOWN]) or "no instruction file"
    if rest := len(sources.read[_FILES_SHOWN:]):
        names += f" and {rest:,} more, which --json lists"
    line = f"Read {names}."
    if sources.comments is None:
        line += " --reviews adds pull requests' comments."
    if not sources.conversations:
        line += " --conversations adds what you typed, your own instruction files and memories."
    return line


def _as_text(shown: list[Candidate], total: int, page: int, pages: int, next_step: str) -> str:
    if not total:
        return "No candidates."
    count = pluralize(total, "candidate")
    if not shown:
        return f"There is no page {page:,}: {count} fill {pluralize(pages, 'page')}."
    groups = (
        "\n".join([heading, *map(_entry, members)]) for heading, members in groupby(shown, _heading)
    )
    if pages > 1:
        count += f", page {page:,} of {pages:,}"
    if page < pages:
        count += f" (next: --page {page + 1})"
    return "\n\n".join([*groups, f"{count}. {next_step}"])


def _heading(candidate: Candidate) -> str:
    """Printed once for neighbours that share it, to keep the output short."""
    paths = f" (paths: {', '.join(candidate.paths)})" if candidate.paths else ""
    if candidate.scope:
        paths += f" (scope: {candidate.scope})"
    context = candidate.context
    if context:
        context = f": {context}" if candidate.kind == "instruction" else f"\n{_indented(context)}"
    return f"{candidate.source}{paths}{context}"


def _entry(candidate: Candidate) -> str:
    parts = [candidate.text]
    parts += [_instance(each, candidate) for each in candidate.instances[:_INSTANCES_SHOWN]]
    if rest := len(candidate.instances[_INSTANCES_SHOWN:]):
        parts.append(f"And {rest:,} more, which --json lists.")
    text = _indented("\n".join(parts)).lstrip()
    return f"  [{candidate.id}] {text}"


def _instance(instance: Instance, candidate: Candidate) -> str:
    words = "" if instance.comment == candidate.text else f" {instance.comment}"
    return f"On {instance.path}:{words}\n{_indented(instance.code)}".rstrip()


def _indented(text: str) -> str:
    """Deeper than an id, so that no line of a candidate can pass for another candidate."""
    return textwrap.indent(text, "    ")


def _learn_by_model(
    workspace: Workspace,
    endpoint: Endpoint,
    candidates: list[Candidate],
    unsent: int,
    as_json: bool,
) -> None:
    learned = Learned()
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
