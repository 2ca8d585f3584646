"""Telling a person what a plan changes."""

from collections import Counter
from collections.abc import Iterator
from difflib import unified_diff

from ldd_mcp.install.pending_edits import PendingEdit, decode
from ldd_mcp.install.plan import Plan
from ldd_mcp.install.skills import RECEIPT
from ldd_mcp.masking.mask import mask
from ldd_mcp.text import clip, pluralize

_WIDTH = 2000


def describe(plan: Plan, *, dry_run: bool) -> Iterator[str]:
    """A line for each file and skill, and in a dry run the diff of each settings file."""
    scope, folder = plan.target.scope, plan.target.settings.skills.resolve()
    skills: Counter[tuple[str, str]] = Counter()
    for change in plan.changes:
        verb = f"would {_verb(change)}" if dry_run else f"{_verb(change)}d"
        if not change.path.is_relative_to(folder):
            yield f"  {verb} {scope.show(change.path)}"
            if dry_run:
                yield from _diff(change, scope.show(change.path))
        elif change.path.name == RECEIPT:
            skills[verb, RECEIPT] = 0
        else:
            skills[verb, change.path.relative_to(folder).parts[0]] += 1
    for (verb, name), n in skills.items():
        contents = pluralize(n, "file") if n else "the receipt"
        yield f"  {verb} {scope.show(folder / name)} ({contents})"


def _verb(change: PendingEdit) -> str:
    if change.before is None:
        return "create"
    return "remove" if change.after is None else "update"


def _diff(change: PendingEdit, name: str) -> Iterator[str]:
    before, after = (decode(data or b"")[0].splitlines() for data in (change.before, change.after))
    for line in unified_diff(before, after, name, name, n=2, lineterm=""):
        # The lines around ours are other servers' settings, keys among them.
        yield clip(mask(line), _WIDTH)
