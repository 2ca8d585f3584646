import click

from ldd_mcp.cli.options import with_endpoint, with_workspace
from ldd_mcp.cli.socratic.session import TerminalSession
from ldd_mcp.config import Endpoint
from ldd_mcp.dialogue import service
from ldd_mcp.dialogue.moves import DialogueMove
from ldd_mcp.errors import LddError
from ldd_mcp.model.chat import require
from ldd_mcp.workspace import Workspace

_KEYLESS = (
    "Or have the dialogue in your coding agent's chat, with no key: run `ldd-mcp install`, and "
    'ask the agent to "question my plan with the socratic-dialogue skill" (the run_socratic tool).'
)


@click.command("socratic")
@click.argument("topic", metavar="[TOPIC]", nargs=-1)
@click.option(
    "--resume",
    is_flag=False,
    flag_value="",
    default=None,
    metavar="[ID]",
    help="Go on with a stored dialogue. Without ID, the latest.",
)
@click.option(
    "--context-window",
    type=click.IntRange(2000, 10_000_000),
    metavar="TOKENS",
    help="What the model takes in one request. Default: the context_window setting.",
)
@with_endpoint
@with_workspace
def command(
    workspace: Workspace,
    endpoint: Endpoint | None,
    topic: tuple[str, ...],
    resume: str | None,
    context_window: int | None,
) -> None:
    """Have your reasoning questioned, in the terminal.

    A model asks about what you say and never answers for you. Every turn is stored. Type /help
    for the commands. With piped input, each line is one turn.
    """
    if topic and resume is not None:
        raise click.UsageError("A resumed dialogue keeps its topic. Drop TOPIC or --resume.")
    endpoint = require(endpoint, keyless=_KEYLESS)
    # Checked now, or a faulty topic would have every message refused.
    subject = DialogueMove.parse({"message": "-", "topic": " ".join(topic)}).topic
    dialogue = None
    if resume is not None:
        dialogue = service.named(workspace, resume) if resume else service.latest(workspace)
        if dialogue is None:
            repair = "Leave out the id for the latest" if resume else "Drop --resume to begin one"
            raise LddError(f"This project has no dialogue {resume or 'yet'}. {repair}.")
    if not TerminalSession(workspace, endpoint, context_window, subject, dialogue).run():
        raise SystemExit(1)
