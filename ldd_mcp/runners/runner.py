"""What a record says of a test runner, a linter, a builder or a task runner.

Patterns for output are matched from a line's start, once white space is stripped. A list of
options is one string, in which those that take a value end in `=`.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

NO_TESTS = "ran no tests"
MISUSED = "could not start its tests, because of a wrong option, path or target"
NO_RUNNER = "could not find its test runner"
INTERRUPTED = "was interrupted before its tests ended"
RUNNER_BROKE = "ended in an internal error of its test runner"

NOT_SET_UP = "could not load what its tests need, such as a package or a plugin"

Kind = Literal["tests", "lint", "build", "format"]
Patterns = tuple[str, ...]


class Sign(NamedTuple):
    """A line that shows why nothing was tested."""

    cause: str
    line: str
    only_on_success: bool = False
    """For a runner that exits with 0 when it has nothing to run."""
    only_if_named: bool = False
    """For a message that the program under test could also print, as a true failure."""
    overrides: bool = False
    """Whether it holds even if other lines show passes or failures."""


class Gate(NamedTuple):
    """Something in a project that can fail or end a run, though its summary says passed."""

    setting: str
    """A pattern for it in the command, or in the runner's settings files."""
    clear: str = ""
    """A line after which its complaint would be printed. Unset, that is beside the summary."""
    source: tuple[str, str] | None = None
    """A glob, and a pattern for `git grep -E` that finds it in such files."""


class Runner(NamedTuple):
    name: str
    command: str = ""
    """A pattern for the words that start it."""
    kind: Kind | None = "tests"
    """For a task runner, that of its default task."""
    operands: Literal["paths", "packages", "filters", "tasks", "script"] = "paths"
    """With no `paths` it takes its whole folder, and with no `packages` only the top one."""

    harmless: str = ""
    """Options that change only its output or speed."""
    stricter: str = ""
    narrowing: str = ""
    other: str = ""
    """Options that take a value and make it another command, as any unknown option does."""
    idle: str = ""
    """Options, and tasks, with which it checks nothing."""
    lenient: str = ""
    """Options with which it exits with 0 after a failure."""
    rewriting: str = ""
    checking: str = ""
    """Options with which it does, or does not, change files. One that has both needs either."""
    spellings: tuple[tuple[str, str], ...] = ()
    """An option or a name, and the one that means the same."""
    folder_option: str = ""
    task_option: str = ""
    tasks_take_arguments: bool = False
    own_commands: str = ""
    """A pattern for the words that, without `run`, name no script of the project's."""
    manifests: str = ""
    """The files that make a folder a package of its own."""
    build_tasks: str = ""
    """Those whose names do not say so."""
    report_option: str = ""
    """The option that names its JUnit report."""
    untested: tuple[Sign, ...] = ()
    statuses: Mapping[int, str] = {}
    """Those that mean that nothing was tested, each with its cause."""

    totals: Patterns = ()
    """Its summary. The groups `passed`, `failed`, `skipped` and `total` hold counts, `counts`
    holds several, each followed by its word, and `mark` stands for one test."""
    progress: Patterns = ()
    """A group with one mark for each test, read where there is no summary."""
    failed: Patterns = ()
    """Other lines that show a failure."""
    passed: Patterns = ()
    """Other lines that show that something passed."""
    ends_well: Patterns = ()
    """Lines that, with no failure beside them, show that the whole run passed."""
    last_word: str = ""
    """An example of a failure's line that may come after those. A filter must have kept it."""
    silence: Literal["", "passes", "ends well"] = ""
    """With `passes`, a run that prints nothing has passed. With `ends well`, it ends every failed
    run with a line of its own, so that any other ending is a pass."""
    lists_failures: bool = False
    """Whether it names what is wrong, and exits with 0 all the same."""
    needs_all_output: bool = False
    """Whether a failure may show only far from the end."""
    many_summaries: bool = False
    test_source: tuple[str, str] | None = None
    """With those: a glob, and a pattern for `git grep -E` that any source of a test matches."""
    gates: tuple[Gate, ...] = ()
    set_up: str = ""
    """A pattern for the names of its settings files."""
    skip: Patterns = ()
    """Source that skips a test, anywhere in a line."""
    failed_test: Patterns = ()
    """A group with a failed test's name in the source: `file::name`, a name or a file."""
    listed_failure: Patterns = ()
    listed_pass: Patterns = ()
    """Where it gives each test a line, a group with the test's title."""

    # The rest sort a failure's lines by what they say of its cause. They match anywhere in a line.
    noise: Patterns = ()
    code: Patterns = ()
    """Stack frames and quoted source."""
    heading: Patterns = ()
    """A group with a failed test's title, and perhaps one named `reason`."""
    asserts: Patterns = ()
    """Signs of an assertion. Without one, no line is a comparison."""
    comparison: Patterns = ()
    stock_phrase: Patterns = ()
    """What its assertions say around the values."""
