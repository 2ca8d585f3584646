"""The list of commands. Each is imported only when it runs."""

import codecs
import io
import json
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from ldd_mcp import __version__
from ldd_mcp.errors import LddError
from ldd_mcp.text import printable

#: With the line that `--help` shows for each, so that it has to import none of them.
_COMMANDS = {
    "demo": "Watch a scripted agent be corrected once.",
    "install": "Set up a coding client: the server, skills and hooks.",
    "uninstall": "Undo `install`.",
    "doctor": "Test the set-up, and give the repair for each fault.",
    "serve": "Speak MCP, on standard input and output by default.",
    "call": "Call any tool from a shell.",
    "cot": "Check on reasoning chains, or have a model run one.",
    "prime-antithesis": "Show the primers for a thesis, without opening a chain.",
    "debate": "Have a model debate both sides of a decision.",
    "socratic": "Have your reasoning questioned, in the terminal.",
    "lessons": "List, search, add, edit and retire lessons.",
    "learn": "List candidates for lessons, the most useful first.",
    "brief": "Print the lessons that a conversation starts with.",
    "review": "Check a change against the lessons.",
    "run": "Run a command, and keep what happened as evidence.",
    "show": "Print a chain, debate, dialogue, lesson or run.",
    "forget": "Delete a chain, debate, dialogue, lesson or run.",
    "report": "Write lessons and the track record as one HTML page.",
    "import": "Take in an export, or the ldd_trace tool's chains.",
    "export": "Write everything stored, or only the lessons, to a file.",
    "backup": "Copy the store, even while agents write to it.",
    "restore": "Bring back a store that was deleted or damaged.",
    "hook": "Answer one of a client's hooks.",
}


def _escape_unencodable_output() -> None:
    """On Windows a pipe is often cp1252, where printing an arrow would raise.

    The escapes are JSON's, so that JSON output still holds the same data.
    """

    def escape(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        return json.dumps(error.object[error.start : error.end])[1:-1], error.end

    codecs.register_error("ldd_mcp.escape", escape)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ldd_mcp.escape")


class LazyGroup(click.Group):
    """Takes each subcommand from the `command` of the module that is named after it."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name)
        command: click.Command = import_module(f"ldd_mcp.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def main(self, *args: Any, **kwargs: Any) -> Any:
        _escape_unencodable_output()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LddError as error:
            raise click.ClickException(printable(str(error))) from error


@click.group("ldd-mcp", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "--version", message="%(prog)s %(version)s")
def root() -> None:
    """Hold coding agents to what a project has taught."""
