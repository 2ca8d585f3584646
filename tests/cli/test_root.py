import subprocess
import sys

import click

from ldd_mcp.cli.root import root


def test_the_help_names_every_command_and_imports_none():
    argv = [sys.executable, "-X", "importtime", "-m", "ldd_mcp", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    context = click.Context(root)
    commands = [root.get_command(context, name) for name in root.list_commands(context)]
    assert [command.name for command in commands] == root.list_commands(context)
    assert all(f"\n  {command.name} " in done.stdout for command in commands)
    assert "ldd_mcp.cli.options" not in done.stderr
