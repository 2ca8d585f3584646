"""Judges real model answers to GSM8K, and compares each verdict with the authors' label.

    python -m benchmarks.answers --data DIR

DIR holds answers_gsm8k.jsonl, whose rows are {id, answer, truth, equal}, taken from the example
solutions of openai/grade-school-math (MIT, OpenAI). Exits with 1 if a verdict contradicts a label.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from ldd_mcp.errors import LddError, RuleViolation
from ldd_mcp.files import read_text
from ldd_mcp.verify.answers import compare

RIGHT = "right, as labelled"
WRONG = "wrong, as labelled"
CONTRARY = "contrary to the label"
REFUSED = "refused"
NO_ANSWER = "no answer"


def judge(row: dict[str, Any]) -> tuple[str, str | None]:
    """The row's group, and the explanation if it is an exception."""
    if row["answer"] is None:
        return NO_ANSWER, "the solution gives no final answer, so there is nothing to compare"
    try:
        verdict = compare(row["answer"], row["truth"])
    except RuleViolation as refusal:
        return REFUSED, str(refusal)
    if verdict.correct != bool(row["equal"]):
        return CONTRARY, verdict.detail
    return RIGHT if verdict.correct else WRONG, None


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(file_okay=False, path_type=Path))
def main(data: Path) -> None:
    try:
        lines = read_text(data / "answers_gsm8k.jsonl").split("\n")
    except LddError as error:
        raise click.ClickException(str(error)) from None
    counts: Counter[str] = Counter()
    for row in map(json.loads, filter(None, lines)):
        group, reason = judge(row)
        counts[group] += 1
        if reason:
            click.echo(f"{row['id']}: {row['answer']!r} against {row['truth']!r}: {reason}")
    click.echo(f"\n{counts.total():>6,} rows")
    for group in (RIGHT, WRONG, CONTRARY, REFUSED, NO_ANSWER):
        click.echo(f"{counts[group]:>6,} {group}")
    raise SystemExit(bool(counts[CONTRARY]))


if __name__ == "__main__":
    main()
