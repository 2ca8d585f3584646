from pathlib import Path

import click

from ldd_mcp.cli.options import json_option, say, say_json, with_workspace
from ldd_mcp.text import pluralize
from ldd_mcp.transfer.export import describe_counts
from ldd_mcp.transfer.import_ import import_file
from ldd_mcp.workspace import Workspace

_ALWAYS_COUNTED = ("chain", "debate", "dialogue", "lesson")
_SAMPLE_FAULTS = 20


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
@with_workspace
def command(workspace: Workspace, file: Path, as_json: bool) -> None:
    """Take in an export, or the ldd_trace tool's cot_traces.jsonl.

    FILE may also be a saved dialogue or a team's lessons file. What is already here is not added
    again. A bad line is named and left out, the rest is imported, and the exit status is 1.
    """
    result = import_file(workspace, file)
    counts = {"added": result.added, "updated": result.updated, "unchanged": result.unchanged}
    if as_json:
        say_json(
            {name: dict.fromkeys(_ALWAYS_COUNTED, 0) | each for name, each in counts.items()}
            | {"faults": [{"line": line, "reason": reason} for line, reason in result.faults]}
        )
    else:
        # If no line is valid it is the wrong file, and a few faults show that.
        shown = result.faults if any(counts.values()) else result.faults[:_SAMPLE_FAULTS]
        for line, reason in shown:
            where = f"{file}, line {line}" if line else file
            say(f"{where}: {reason.removesuffix('.')}.", err=True)
        if len(shown) < len(result.faults):
            say(f"And {len(result.faults) - len(shown):,} more; --json lists them all.", err=True)
        sentences = [f"Imported {describe_counts(result.added) or 'nothing new'}."]
        if not (result.faults or any(counts.values())):
            sentences.append(f"{file} is empty.")
        if result.updated:
            sentences.append(f"Brought up to date: {describe_counts(result.updated)}.")
        if result.unchanged:
            sentences.append(f"Already here: {describe_counts(result.unchanged)}.")
        if result.faults:
            sentences.append(f"Left out {pluralize(len(result.faults), 'bad line')}.")
        say(" ".join(sentences))
    if result.faults:
        raise SystemExit(1)
