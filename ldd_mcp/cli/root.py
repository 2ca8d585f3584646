"""The list of commands. Each is imported only when it runs."""

import codecs
import io
import json
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from ldd_mcp import __version__
from ldd_mcp.errors import LddError
from ldd_mcp.text import printable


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
    """Takes each subcommand from the `command` of a module in this package."""

    def __init__(self, *args: Any, modules: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        command: click.Command = import_module(f"ldd_mcp.cli.{self._modules[cmd_name]}").command
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        _escape_unencodable_output()
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LddError as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(
    "ldd-mcp",
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    modules={
        "demo": "demo",
        "install": "install",
        "uninstall": "uninstall",
        "doctor": "doctor",
        "serve": "serve",
        "call": "call",
        "cot": "cot",
        "prime-antithesis": "prime_antithesis",
        "debate": "debate",
        "socratic": "socratic",
        "lessons": "lessons",
        "learn": "learn",
        "brief": "brief",
        "review": "review",
        "run": "run",
        "show": "show",
        "forget": "forget",
        "report": "report",
        "import": "import_",
        "export": "export",
        "backup": "backup",
        "restore": "restore",
        "hook": "hook",
    },
)
@click.version_option(__version__, "--version", message="%(prog)s %(version)s")
def root() -> None:
    """Hold coding agents to what a project has taught."""
