"""The `ldd-mcp` program: one module a command."""

import os
import sys


def main() -> None:
    # Hooks run around every failed command, so they skip even the argument parser.
    if len(sys.argv) == 3 and sys.argv[1] == "hook" and not sys.argv[2].startswith("-"):
        from ldd_mcp.hooks.run import run_hook

        run_hook(sys.argv[2])
        # It has flushed its message and closed its files, and tearing Python down takes 10 ms.
        sys.stderr.flush()
        os._exit(0)
    from ldd_mcp.cli.root import root

    root(prog_name="ldd-mcp")
