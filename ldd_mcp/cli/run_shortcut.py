"""The usual forms of `ldd-mcp run`, read without click, which would take much of their time."""

import gc
import os
from collections.abc import Sequence
from contextlib import suppress

from ldd_mcp.errors import RuleViolation

_CLAIM_NEEDS = {"--claim", "--prior", "--against"}
_OPTIONS = {*_CLAIM_NEEDS, "--task-type", "--agent", "--junit"}


def run_if_usual(words: Sequence[str]) -> None:
    """Handle `[OPTION VALUE]... -- COMMAND...` and exit.

    Returns, with nothing run or stored, for any other form and for a claim that breaks a rule.
    The full parser then handles the form, or explains the fault.
    """
    pairs = []
    while len(words) >= 2 and words[0] in _OPTIONS:
        pairs.append((words[0], words[1]))
        words = words[2:]
    if len(words) < 2 or words[0] != "--":
        return
    # This process makes few cycles and ends soon, and collecting slows its imports.
    gc.disable()
    try:
        _run(pairs, words[1:])
    except SystemExit as ending:
        # Everything is written and closed, and tearing Python down would take 10 ms.
        os._exit(int(ending.code or 0))


def _run(pairs: list[tuple[str, str]], command: Sequence[str]) -> None:
    given = dict(pairs)
    junit = given.pop("--junit", None)
    if not given:
        from ldd_mcp.cli.run_plain import run_plain

        run_plain(command, junit, None)
    if given.keys() >= _CLAIM_NEEDS:
        from ldd_mcp.chain.claim_options import parse_claim
        from ldd_mcp.cli.run_claim import run_claim

        against = [value for option, value in pairs if option == "--against"]
        task_type, agent = given.get("--task-type"), given.get("--agent")
        with suppress(RuleViolation):
            options = parse_claim(given["--claim"], given["--prior"], against, task_type, agent)
            run_claim(options, command, junit, None)
