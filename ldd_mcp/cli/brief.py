from pathlib import Path

import click

from ldd_mcp.cli.options import project_option, say, warn_about
from ldd_mcp.config import load_settings
from ldd_mcp.instructions import StatedRules
from ldd_mcp.lessons.brief import compose, write_block
from ldd_mcp.lessons.sources import active_lessons
from ldd_mcp.lessons.unchecked import Unchecked, describe
from ldd_mcp.project import find_project, worktree_top
from ldd_mcp.text import pluralize


@click.command("brief")
@click.option(
    "--write",
    "file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Keep the brief as a marked block in this file, such as AGENTS.md.",
)
@project_option
def command(file: Path | None, project: str | None) -> None:
    """Print the standing lessons that a conversation starts with."""
    found = find_project(project)
    warn_about(found)
    budget = load_settings(found.config_path).brief_characters
    unchecked: list[Unchecked] = []
    if file and file.resolve().is_relative_to(worktree_top(found.root) or found.root):
        # The file may be committed.
        found = found.without_personal()
    lessons = active_lessons(found, unchecked=unchecked)
    if file and unchecked:
        # This raises if the store cannot be read: the block would lose the store's lessons.
        active_lessons(found)
    for line in describe(unchecked):
        say(line, err=True)
    if file is None:
        if text := compose(lessons, budget).text:
            say(text)
        else:
            say("No standing lessons to show. Add one with `ldd-mcp lessons add`.", err=True)
        return
    stated = StatedRules(found.root, [str(file.absolute())], follow_imports=False)
    unstated = [each for each in lessons if not stated.include(each.text, each.origin)]
    brief = compose(unstated, budget, by_topics=False, by_triggers=False)
    changed = write_block(file, brief.text)
    held = pluralize(len(brief.held), "lesson")
    say(f"Wrote {held} to {file}." if changed else f"{file} is up to date, with {held}.")
    if brief.stranded:
        say(
            f"{len(brief.stranded):,} more did not fit. Raise brief_characters in .ldd/config.toml."
        )
