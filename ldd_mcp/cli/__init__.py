"""The `ldd-mcp` program: one module a command."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    # Hooks run around every edit and command, so they skip even the argument parser.
    if arguments[:1] == ["hook"] and not {"-h", "--help"}.intersection(arguments):
        from ldd_mcp.hooks.run import answer_and_exit

        answer_and_exit(arguments[1:])
    from ldd_mcp.cli.root import root

    root(prog_name="ldd-mcp")
