from typing import Any

import anyio
import click

from ldd_mcp.cli.options import json_option, say, say_json, with_endpoint, with_workspace
from ldd_mcp.config import Endpoint
from ldd_mcp.debate import service
from ldd_mcp.debate.auto.loop import advance, headline
from ldd_mcp.debate.report import report, safe_line
from ldd_mcp.debate.result import result
from ldd_mcp.debate.state import AcceptedTurn, Debate, Framing
from ldd_mcp.model.chat import require
from ldd_mcp.server.tools.debate import DialecticArguments
from ldd_mcp.workspace import Workspace

_KEYLESS = (
    "With no model or key, ask your coding agent for a refereed debate: it calls run_dialectic "
    "and gives each turn to a subagent."
)
_INTERRUPTED = 130


@click.command("debate")
@click.argument("question", required=False)
@click.option("--a", "side_a", metavar="THESIS", help="What side A holds.")
@click.option("--b", "side_b", metavar="THESIS", help="What side B holds.")
@click.option(
    "--context", metavar="TEXT", help="Constraints and paths that both sides should know."
)
@click.option("--human-owned", is_flag=True, help="Only recommend: a person decides.")
@click.option("--max-turns", type=int, metavar="N", help="At least 5. Default: 9, or the setting.")
@click.option("--resume", metavar="ID", help="Go on with a debate that was stopped.")
@json_option
@with_endpoint
@with_workspace
def command(
    workspace: Workspace, endpoint: Endpoint | None, resume: str | None, as_json: bool, **given: Any
) -> None:
    """Have a model debate both sides of a decision.

    The debaters search and read the project's files, and their quotes are checked. Each turn is
    stored as it comes, so a failure or Ctrl-C loses none. Progress goes to standard error, and the
    report to standard output.
    """
    given = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    if resume and given:
        raise click.UsageError("--resume takes the question and its sides from the store.")
    if resume:
        debate = service.load(workspace, resume.strip())
    elif all(given.get(name, "").strip() for name in ("question", "side_a", "side_b")):
        debate = _start(workspace, require(endpoint, keyless=_KEYLESS), given)
    else:
        raise click.UsageError("Give a QUESTION with --a and --b, or --resume ID.")
    if debate.state == "open":
        try:
            debate = anyio.run(_play, workspace, require(endpoint, keyless=_KEYLESS), debate)
        except KeyboardInterrupt:
            say(f"\nStopped. Every finished turn is kept. To go on, {_resume(debate)}.", err=True)
            raise SystemExit(_INTERRUPTED) from None
    if as_json:
        say_json(result(debate))
    else:
        say(report(debate))
        say(f"\nThe whole record: ldd-mcp show {debate.id}")


def _start(workspace: Workspace, endpoint: Endpoint, given: dict[str, Any]) -> Debate:
    # Read as the tool reads them, with the same limits.
    read = DialecticArguments.parse({"max_turns": workspace.settings.max_turns} | given)
    framing = Framing(**read.model_dump(exclude_none=True), mode="auto", model=endpoint.model)
    debate = service.start(workspace, framing)
    for past in service.earlier(workspace, debate):
        say(f"This question was debated before: ldd-mcp show {past['debate_id']}", err=True)
    return debate


async def _play(workspace: Workspace, endpoint: Endpoint, debate: Debate) -> Debate:

    async def on_move(now: Debate) -> None:
        say(headline(now), err=True)
        if isinstance(move := now.moves[-1], AcceptedTurn):
            for claim in move.claims:
                say(
                    f"  {claim.id} [{claim.citation.status}] {safe_line(claim.text, 160)}", err=True
                )

    say(f"Debate {debate.id}, played by {endpoint.model}", err=True)
    return await advance(workspace, endpoint, debate, on_move, resume=_resume(debate))


def _resume(debate: Debate) -> str:
    return f"run `ldd-mcp debate --resume {debate.id}`"
