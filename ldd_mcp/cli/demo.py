import shutil
import tempfile
import textwrap
from pathlib import Path

import click

from ldd_mcp.cli.options import say
from ldd_mcp.project import from_environment
from ldd_mcp.text import printable

_COLOURS = {"task": "yellow", "agent": "cyan", "ldd": "green"}
_MARGIN = 7


@click.command("demo")
def command() -> None:
    """Watch a scripted agent fail once, and be warned the next time."""
    import anyio

    from ldd_mcp.demo.script import run

    say("The agent below is a script, not a model. The server and the tests are real,")
    say("and run in a temporary project.")
    with tempfile.TemporaryDirectory(prefix="ldd-demo-") as folder:
        summary = anyio.run(run, Path(folder), _narrate)
    say(f"\nHealth summary\n{summary}")


def _narrate(speaker: str, text: str) -> None:
    width = max(min(shutil.get_terminal_size((100, 24)).columns, 100) - _MARGIN, 30)
    body = ("\n" + " " * _MARGIN).join(textwrap.wrap(printable(text), width))
    name = speaker.ljust(_MARGIN)
    if not from_environment("NO_COLOR"):
        name = click.style(name, fg=_COLOURS[speaker], bold=True)
    click.echo(("\n" if speaker == "task" else "") + name + body)
