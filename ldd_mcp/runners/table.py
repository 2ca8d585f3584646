"""One record for each test runner, and for each program that starts one.

A field holds patterns for single lines of output, which are matched from their start once white
space is stripped. Output seldom says whose it is, so every record is tried on all of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

NO_TESTS = "ran no tests"
MISUSED = "could not start its tests, because of a wrong option, path or target"
NO_RUNNER = "could not find its test runner"
INTERRUPTED = "was interrupted before its tests ended"
RUNNER_BROKE = "ended in an internal error of its test runner"

Patterns = tuple[str, ...]


@dataclass(frozen=True)
class Sign:
    """A line that shows why nothing was tested."""

    cause: str
    line: str
    only_on_success: bool = False
    """For a runner that exits with 0 when it has nothing to run."""
    only_if_named: bool = False
    """For a message that the program under test could also print, as a true failure."""


@dataclass(frozen=True)
class Runner:
    name: str
    command: str = ""
    """The word of a command line that starts it."""
    report_option: str = ""
    """The option that names its JUnit report."""
    untested: tuple[Sign, ...] = ()
    statuses: Mapping[int, str] = field(default_factory=dict)
    """Those that mean that nothing was tested, each with its cause."""

    totals: Patterns = ()
    """Its summary. The groups `passed`, `failed`, `skipped` and `total` hold counts, and `counts`
    holds several, each followed by its word."""
    progress: Patterns = ()
    """A group with one mark for each test, read where there is no summary."""
    failed: Patterns = ()
    """Other lines that show a failure."""
    passed: Patterns = ()
    """Other lines that show that something passed."""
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
    comparison: Patterns = ()
    stock_phrase: Patterns = ()
    """What its assertions say around the values."""


_ANY = Runner(
    "any runner",
    failed=(r"FAIL(?:ED)?\b", r".*(?<![\w.])[1-9]\d* (?:failed|failing|failures?|errors?)\b"),
    passed=(r".*(?<![\w.])[1-9]\d* (?:passed|passing|xpassed)",),
    noise=(
        r"\bPASS(?:ED)?\b|\bSKIP(?:PED)?\b|\.\.\. (?:ok|ignored|skipped)\b|^ok\b|^[✓✔○↓﹣]",
        r"^[=!⎯-]{3,}(?! FAIL|- \S+ stdout)",
        r"^\W*\d+ (?:passed|passing|failed|failing|pending|errors?|examples?,|runs,)",
        r"^(?:\[\w+\] )?[Tt]ests?(?: Suites| Files| run| result)?:? +(?:\d|FAILED)",
        r"^(?:Ran|running) (?:\d+|all) test",
    ),
    code=(r"^at \S", r"^(?:> *)?\d* *\|"),
    heading=(r"^(?:[✗✕×✖●]|\d+\)) (.+?)(?: \(?[\d.]+ ?ms\)?)?$",),
    comparison=(
        r"^(?:E +)?[-+?](?: |\S)| (?:==|!=)=? ",
        r"^(?:[Ee]xpected|[Rr]eceived|[Aa]ctual) ?:",
    ),
)

_PYTHON = (
    Runner(
        "pytest",
        command=r"py\.?test",
        report_option="--junit-?xml",
        untested=(
            Sign(INTERRUPTED, r"!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)"),
            Sign(MISUSED, r"ERROR: (?:file or directory not found|not found: |usage: )"),
            Sign(RUNNER_BROKE, r"INTERNALERROR> "),
            Sign(NO_TESTS, r"=* ?no tests ran in \d"),
            Sign(NO_TESTS, r"=* ?(?:\d+ (?:skipped|deselected|xfailed|warnings?),? )+in \d"),
            Sign(NO_TESTS, r"=* ?(?:no|[\d/]+) tests? collected"),
            Sign(NO_RUNNER, r"\S*python[\d.]*(?:\.exe)?: No module named '?pytest\b"),
        ),
        statuses={3: RUNNER_BROKE, 4: MISUSED, 5: NO_TESTS},
        totals=(r"=* ?(?P<counts>(?:\d+ [a-z]+(?: [a-z]+)?,? )+)in \d[\d.]*(?:s\b| seconds)",),
        progress=(r"(?:\S+\.py )?([.FEsxX]+) +\[ *\d+%\]$",),
        failed=(r"ImportError while loading conftest",),
        failed_test=(r"(?:FAILED|ERROR) (\S+?\.py(?:::\w+)+)", r"ERROR (\S+\.py)(?: - |$)"),
        listed_failure=(r"(\S+\.py::.+?) FAILED(?: +\[ *\d+%\])?$",),
        listed_pass=(r"(\S+\.py::.+?) PASSED(?: +\[ *\d+%\])?$",),
        noise=(
            r"^(?:platform \w+ --|(?:rootdir|cachedir|configfile|plugins|asyncio|testpaths):)",
            r"^collect(?:ed|ing) (?:\d|\.)|\[ *\d+%\]$|^Use -v to|^[\d.FEsx]+$",
        ),
        code=(r"^E? *\+ +(?:where|and) ", r"^\S+:\d+:(?: in \S+| \w+)?$"),
        heading=(
            r"^(?:FAILED|ERROR) [^\s:]+::(\S+)(?: - (?P<reason>.*))?",
            r"^_{3,} (.+?) _{3,}$",
        ),
        comparison=(r"^(?:E +)?(?:AssertionError: )?assert\b",),
        stock_phrase=(r"^E +",),
    ),
    Runner(
        "unittest",
        untested=(
            Sign(NO_TESTS, r"Ran 0 tests in |NO TESTS RAN"),
            Sign(MISUSED, r".* -m unittest(?: discover)?: error: "),
        ),
        totals=(
            r"Ran (?P<total>\d+) tests? in ",
            r"(?:OK|FAILED)(?: \((?P<counts>[a-z ]+=\d+.*)\))?$",
        ),
        failed_test=(r"(?:FAIL|ERROR): (test\w*) \((?!unittest\.loader)",),
        noise=(
            r"site-packages|/lib/python|^FAILED \(",
            r"^Traceback \(|^During handling of|^The above exception",
        ),
        code=(r'^File "',),
        heading=(r"^(?:FAIL|ERROR): (\w+) \(",),
    ),
    Runner(
        "tox, nox and nose",
        untested=(
            Sign(NO_RUNNER, r"\S*python[\d.]*(?:\.exe)?: No module named '?(?:tox|nox|nose2?)\b"),
        ),
    ),
    Runner("uv", untested=(Sign(NO_RUNNER, r"error: Failed to spawn: "),)),
)

_JAVASCRIPT = (
    Runner(
        "Jest",
        untested=(
            Sign(NO_TESTS, r"No tests found"),
            Sign(NO_TESTS, r"Tests: +(?:\d+ (?:skipped|todo), )+\d+ total", only_on_success=True),
            Sign(MISUSED, r"● Unrecognized CLI Parameter"),
        ),
        totals=(r"Tests: +(?P<counts>\d+ [a-z].*)",),
        noise=(r"^(?:Snapshots|Time):? +\d",),
        comparison=(r"^expect\(",),
        stock_phrase=(r"// (?:Object\.is|deep) equality", r"\bexpect\(received\)\S+"),
    ),
    Runner(
        "Vitest",
        untested=(
            Sign(NO_TESTS, r"No test files found"),
            Sign(NO_TESTS, r"Tests +(?:\d+ (?:skipped|todo)[ |]*)+\(\d+\)", only_on_success=True),
            Sign(MISUSED, r"CACError: Unknown option"),
        ),
        totals=(r"Tests +(?P<counts>\d+ [a-z].*)",),
        noise=(r"^(?:RUN +v\d|Start at |Duration:? +\d)|\(\d+ tests? \|",),
        code=(r"^❯ \S+:\d",),
        heading=(r"^FAIL +\S+ > (.+)",),
        comparison=(r"\bexpected .* to (?:be|equal|deeply|strictly|contain|match|have)",),
        stock_phrase=(r"""\bto (?:be|(?:deeply |strictly )?equal)\b(?=.*//| [\d'"\[{])""",),
    ),
    Runner(
        "Mocha",
        untested=(
            Sign(NO_TESTS, r"Error: No test files found"),
            Sign(NO_TESTS, r"0 passing", only_on_success=True),
        ),
        totals=(r"(?P<counts>\d+ (?:passing|failing|pending))\b",),
    ),
    Runner(
        "Playwright",
        untested=(Sign(NO_TESTS, r"Error: No tests found"),),
        totals=(r"(?P<counts>\d+ flaky)$",),
    ),
    Runner(
        "Node",
        command="--test",
        untested=(
            Sign(NO_TESTS, r"[#ℹ] pass 0$", only_on_success=True),
            Sign(MISUSED, r"\S*node: bad option: |Could not find '", only_if_named=True),
        ),
        totals=(
            r"[#ℹ] pass (?P<passed>\d+)$",
            r"[#ℹ] fail (?P<failed>\d+)$",
            r"[#ℹ] (?:skipped|todo) (?P<skipped>\d+)$",
        ),
        # A file that does not load is listed as a failed test.
        listed_failure=(
            r"not ok \d+ - ([^#\n]+)(?<!\.[jt]s)(?<!\.[cm][jt]s)$",
            r"✖ (.+)(?<!\.[jt]s)(?<!\.[cm][jt]s) \([\d.]+ms\)$",
        ),
        listed_pass=(r"ok \d+ - ([^#\n]+)$", r"✔ (.+) \([\d.]+ms\)$"),
        noise=(
            r"node_modules|node:internal|\(node:|^async Promise\.",
            r"^(?:TAP version|# (?:Subtest:|\w+ [\d.]+$))",
            r"^(?:duration_ms|type|location|failureType|operator|stack): [\d'|]",
            r"^code: 'ERR_(?:TEST_FAILURE|ASSERTION)'|^name: '\w*Error'",
            r"^error: (?:'\d+ subtests? failed|\|-$)",
        ),
        code=(r"^\S+ \(\S+:\d+:\d+\)$",),
        heading=(r"^not ok \d+ - (.+)",),
        stock_phrase=(
            r"Assertion(?:Failed)?Error(?: \[ERR_ASSERTION\])?",
            r"Expected values to be [\w -]+:",
        ),
    ),
    Runner(
        "npm, pnpm and Yarn",
        untested=(
            Sign(MISUSED, r"npm (?:ERR!|error) (?:Missing script|enoent Could not read package)"),
            Sign(MISUSED, r'ERR_PNPM_NO_SCRIPT|error Command "[^"]+" not found'),
            Sign(NO_TESTS, r"Error: no test specified"),
        ),
        noise=(
            r"^npm (?:ERR!|error) (?:Test failed|Lifecycle|A complete log|code \d|command|path)",
        ),
    ),
)

_OTHERS = (
    Runner(
        "Go",
        command="go",
        untested=(
            Sign(NO_TESTS, r"(?:\?|ok)\s.*\[no test(?: files|s to run)\]", only_on_success=True),
            Sign(NO_TESTS, r"no packages to test"),
            Sign(MISUSED, r"flag provided but not defined", only_if_named=True),
            Sign(MISUSED, r"go: .*(?:go\.mod|main module)", only_if_named=True),
        ),
        failed=(r"--- FAIL\b",),
        passed=(r"ok\s(?!\d+ |.*\[no tests to run\])",),
        failed_test=(r"--- FAIL: (\w+)",),
        noise=(
            r"^=== (?:RUN|PAUSE|CONT)|^FAIL(?:\s+\S+(?:\s+[\d.]+s)?)?$",
            r"^exit status \d|^goroutine \d",
        ),
        heading=(r"^--- FAIL: (\S+)",),
        comparison=(r"^(?:got|want) ?:|, want ",),
        stock_phrase=(r"^(?:got|want):|, want\b",),
    ),
    Runner(
        "Cargo",
        command="cargo test",
        untested=(
            Sign(NO_TESTS, r"test result: ok\. 0 passed", only_on_success=True),
            Sign(NO_TESTS, r"error: no tests to run"),
            Sign(MISUSED, r"error: (?:could not find `Cargo|no test target named|no such command)"),
            Sign(MISUSED, r"error: (?:unexpected argument|Unrecognized opt)", only_if_named=True),
        ),
        totals=(r"test result: \w+\. (?P<counts>.*)",),
        failed_test=(r"test (?:\w+::)*(\w+) \.\.\. FAILED",),
        noise=(
            r"/rustc/|^(?:Compiling|Finished|Running|Doc-tests) |^failures:$",
            r"^note: .*RUST_BACKTRACE|^stack backtrace|^error: test failed, to rerun",
        ),
        code=(r"^\d+: .*::", r"^thread '.*panicked at \S+:$"),
        heading=(r"^test (\S+) \.\.\. FAILED", r"^---- (\S+) stdout"),
        comparison=(r"^(?:left|right) ?:",),
        stock_phrase=(
            r"assertion `left .= right` failed|^(?:left|right):",
            r"called `\w+::unwrap\(\)` on an? `\w+` value",
        ),
    ),
    Runner(
        "Maven",
        untested=(
            Sign(
                NO_TESTS,
                r"(?:\[INFO\] )?(?:No tests to run|Tests are skipped|Tests run: 0,)",
                only_on_success=True,
            ),
            Sign(NO_TESTS, r"\[ERROR\] .*No tests (?:were executed|matching pattern)"),
            Sign(MISUSED, r"\[ERROR\] .*(?:no POM in this directory|Unknown lifecycle phase)"),
        ),
        failed=(r".*\b(?:Failures|Errors): +[1-9]",),
        passed=(r".*\bTests run: +[1-9]",),
        noise=(
            r"^\[INFO\]|There are test failures",
            r"^\[ERROR\] (?:To see the full|Re-run Maven|For more info)",
            r"^\[ERROR\] (?:->|\[Help|Please refer|Failures:|Errors:)",
        ),
        comparison=(r"\bexpected: ?<",),
    ),
    Runner(
        "Gradle",
        untested=(Sign(NO_TESTS, r"> No tests found for given includes"),),
        noise=(r"^BUILD FAIL",),
    ),
    Runner(
        "CTest",
        untested=(Sign(NO_TESTS, r"No tests were found!!!|No test configuration file found"),),
        failed=(r".*(?<![\w.])[1-9]\d* tests? failed\b",),
        passed=(r"100% tests passed",),
    ),
    Runner(
        "GoogleTest",
        untested=(Sign(NO_TESTS, r"\[  PASSED  \] 0 tests", only_on_success=True),),
        passed=(r"\[  PASSED  \] [1-9]",),
    ),
    Runner(
        ".NET",
        untested=(Sign(NO_TESTS, r"No test (?:is available in|matches the given)"),),
        failed=(r".*\bFailed: +[1-9]",),
        passed=(r".*\bPassed: +[1-9]",),
    ),
    Runner(
        "RSpec",
        untested=(Sign(NO_TESTS, r"0 examples, 0 failures$", only_on_success=True),),
        totals=(r"(?P<total>\d+) examples?, (?P<counts>.*)",),
    ),
    Runner("PHPUnit", untested=(Sign(NO_TESTS, r"No tests executed!"),), passed=(r"OK \([1-9]",)),
    Runner(
        "make",
        # It exits with 2, whatever the status of its recipe.
        untested=(
            Sign(MISUSED, r"g?make\S*: \*\*\* (?:No rule to make target [^,]*$|No targets spec)"),
            Sign(NO_RUNNER, r"g?make\S*: \*\*\* .*Error 12[67]$"),
        ),
        noise=(r"^make(?:\[\d+\])?: \*\*\* \[",),
    ),
)

RUNNERS = (_ANY, *_PYTHON, *_JAVASCRIPT, *_OTHERS)
