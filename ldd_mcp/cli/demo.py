import shutil
import tempfile
import textwrap
from pathlib import Path

import anyio
import click

from ldd_mcp.cli.options import say
from ldd_mcp.demo.script import run
from ldd_mcp.project import from_environment
from ldd_mcp.text import printable

_COLOURS = {"user": "yellow", "agent": "cyan", "ldd": "green"}
_MARGIN = 7


@click.command("demo")
def command() -> None:
    """Watch a scripted agent be corrected once, and be told the next time."""
    say("The agent below is a script, not a model. The server, the hooks and the tests are real,")
    say("and run in a temporary project.")
    with tempfile.TemporaryDirectory(prefix="ldd-demo-") as folder:
        summary = anyio.run(run, Path(folder).resolve() / "shop", _narrate)
    _narrate("scene", "Health summary")
    say(summary)


def _narrate(speaker: str, text: str) -> None:
    def styled(words: str) -> str:
        plain = from_environment("NO_COLOR")
        return words if plain else click.style(words, fg=_COLOURS.get(speaker), bold=True)

    if speaker == "scene":
        click.echo(f"\n{styled(text)}")
        return
    width = max(min(shutil.get_terminal_size((100, 24)).columns, 100) - _MARGIN, 30)
    lines = [
        part
        for line in printable(text).splitlines()
        for part in textwrap.wrap(line, width, subsequent_indent="  " * line.startswith("- "))
    ]
    click.echo(styled(speaker.ljust(_MARGIN)) + ("\n" + " " * _MARGIN).join(lines))
