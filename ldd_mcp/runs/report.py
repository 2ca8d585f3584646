"""What a run showed, in words."""

import re

from ldd_mcp.runs.run import Run
from ldd_mcp.text import escape_markdown, one_line, pluralize, printable


def result(run: Run) -> str:
    """How it ended, worded no more strongly than what was shown."""
    if run.no_verdict:
        words = f"no verdict, as it {run.no_verdict}"
    elif run.fixes:
        words = f"fixed (failed in {run.fixes}, passes now)"
    elif run.passed:
        words = "passes"
    else:
        failed = f", {pluralize(run.tests_failed, 'test')} failed" if run.tests_failed else ""
        words = f"fails ({run.ending}{failed})"
    return f"{words}; {run.caveat}" if run.caveat else words


def state(run: Run) -> str:
    """For a list."""
    if run.status is not None:
        return run.ending
    return {True: "passed", False: "failed", None: "no verdict"}[run.passed]


def summary(run: Run) -> str:
    """One line with the command, the commit and the result."""
    return f"{code_span(run.command_line)}{at_commit(run.commit)}: {result(run)}"


def end_of_output(run: Run, limit: int) -> str:
    text = "\n".join(line.rstrip() for line in run.output.splitlines() if line.strip())
    return text if len(text) <= limit else "…" + text[len(text) + 1 - max(limit, 1) :]


def at_commit(commit: str | None) -> str:
    """Names the commit that was checked out. The work tree may have held changes on top of it."""
    return f" on top of {commit[:8]}" if commit else ""


def markdown(run: Run) -> str:
    facts = {
        "Command": code_span(run.command_line),
        "Result": result(run),
        "Ended": f"{run.ending}, after {run.seconds:g} s",
        "Started": f"{run.at[:19].replace('T', ' ')} UTC",
        "Folder": run.worktree if run.folder == "." else f"{run.worktree}/{run.folder}",
        "Commit": run.commit,
        "Content": run.fingerprint,
        "Changed while it ran": ", ".join(run.edited),
        "Failed tests": ", ".join(run.failed_tests[:20]),
    }
    bullets = (f"- {name}: {one_line(value)}" for name, value in facts.items() if value)
    text = escape_markdown("\n".join([f"# Run {run.id}", "", *bullets])) + "\n"
    if output := printable(run.output).rstrip():
        fence = _backticks(output, at_least=3)
        text += f"\n## End of the output\n\n{fence}text\n{output}\n{fence}\n"
    return text


def code_span(text: str) -> str:
    ticks = _backticks(text, at_least=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks(text: str, *, at_least: int) -> str:
    """A delimiter that `text` cannot close."""
    return "`" * max([at_least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
