"""Sorting a failed command's lines by what they can say about the cause.

Most of a test runner's output is the same whatever went wrong: banners, counts, stack frames, and
the source around the failing line. Two failures in one file share nearly all of it.
"""

import re
from typing import NamedTuple

_LONGEST = 400

_BOILERPLATE = re.compile(
    r"""
    \bPASS(?:ED)?\b | \bSKIP(?:PED)?\b | \.\.\.\ (?:ok|ignored|skipped)\b | ^ok\b | ^[✓✔○↓﹣]
    | site-packages | node_modules | node:internal | \(node: | /lib/python | /rustc/
    | ^[=!⎯-]{3,}(?!\ FAIL|-\ \S+\ stdout) | ^===\ (?:RUN|PAUSE|CONT)
    | ^(?:platform\ \w+\ --|(?:rootdir|cachedir|configfile|plugins|asyncio|testpaths):)
    | ^collect(?:ed|ing)\ (?:\d|\.)
    | \[\ *\d+%\]$ | ^Traceback\ \( | ^During\ handling\ of | ^The\ above\ exception | ^Use\ -v\ to
    | ^\W*\d+\ (?:passed|passing|failed|failing|pending|errors?|examples?,|runs,)
    | ^(?:\[\w+\]\ )?[Tt]ests?(?:\ Suites|\ Files|\ run|\ result)?:?\ +(?:\d|FAILED)
    | ^(?:Snapshots|Time|Duration):?\ +\d
    | ^(?:Ran|running)\ (?:\d+|all)\ test | ^FAILED\ \( | ^FAIL(?:\s+\S+(?:\s+[\d.]+s)?)?$
    | ^(?:RUN\ +v\d|Start\ at\ |TAP\ version|\#\ (?:Subtest:|\w+\ [\d.]+$)) | \(\d+\ tests?\ \|
    | ^(?:duration_ms|type|location|failureType|operator|stack):\ [\d'|]
    | ^code:\ 'ERR_(?:TEST_FAILURE|ASSERTION)' | ^name:\ '\w*Error'
    | ^error:\ (?:'\d+\ subtests?\ failed|\|-$) | ^async\ Promise\. | ^[\d.FEsx]+$
    | ^(?:Compiling|Finished|Running|Doc-tests)\  | ^note:\ .*RUST_BACKTRACE | ^stack\ backtrace
    | ^failures:$ | ^error:\ test\ failed,\ to\ rerun | ^exit\ status\ \d | ^goroutine\ \d
    | ^make(?:\[\d+\])?:\ \*\*\*\ \[
    | ^npm\ (?:ERR!|error)\ (?:Test\ failed|Lifecycle|A\ complete\ log|code\ \d|command|path)
    | ^\[INFO\] | ^\[ERROR\]\ (?:To\ see\ the\ full|Re-run\ Maven|For\ more\ info)
    | ^\[ERROR\]\ (?:->|\[Help|Please\ refer|Failures:|Errors:)
    | There\ are\ test\ failures | ^BUILD\ FAIL
    """,
    re.VERBOSE,
)
_CODE = re.compile(
    r"""
    ^File\ " | ^at\ \S | ^❯\ \S+:\d | ^\d+:\ .*:: | ^(?:>\ *)?\d*\ *\| | ^E?\ *\+\ +(?:where|and)[ ]
    | ^\S+:\d+:(?:\ in\ \S+|\ \w+)?$
    | ^\S+\ \(\S+:\d+:\d+\)$ | ^thread\ '.*panicked\ at\ \S+:$
    """,
    re.VERBOSE,
)
_TEST_NAME = re.compile(
    r"""
    ^(?:FAILED|ERROR)\ [^\s:]+::(\S+)(?:\ -\ (?P<reason>.*))? | ^_{3,}\ (.+?)\ _{3,}$
    | ^(?:FAIL|ERROR):\ (\w+)\ \( | ^---\ FAIL:\ (\S+) | ^test\ (\S+)\ \.\.\.\ FAILED
    | ^----\ (\S+)\ stdout | ^FAIL\ +\S+\ >\ (.+) | ^not\ ok\ \d+\ -\ (.+)
    | ^(?:[✗✕×✖●]|\d+\))\ (.+?)(?:\ \(?[\d.]+\ ?ms\)?)?$
    """,
    re.VERBOSE,
)
_COMPARISON = re.compile(
    r"""
    ^(?:E\ +)?(?:AssertionError:\ )?assert\b | ^(?:E\ +)?[-+?](?:\ |\S) | \ (?:==|!=)=?[ ]
    | ^(?:[Ee]xpected|[Rr]eceived|[Aa]ctual|left|right|got|want)\ ?: | ^expect\( | ,\ want[ ]
    | \bexpected\ .*\ to\ (?:be|equal|deeply|strictly|contain|match|have) | \bexpected:\ ?<
    """,
    re.VERBOSE,
)
_ASSERTS = re.compile(r"[Aa]ssert|expect\(|--- FAIL")
_OTHER_ERROR = re.compile(r"(?:E +)?[\w.]*(?<!Assertion)(?<!AssertionFailed)(?:Error|Exception):")
#: What a runner's assertions say around the values.
_STOCK_PHRASE = re.compile(
    r"""
    ^E\ + | Assertion(?:Failed)?Error(?:\ \[ERR_ASSERTION\])? | //\ (?:Object\.is|deep)\ equality
    | Expected\ values\ to\ be\ [\w\ -]+: | \bexpect\(received\)\S+
    | assertion\ `left\ .=\ right`\ failed
    | called\ `\w+::unwrap\(\)`\ on\ an?\ `\w+`\ value | ^(?:left|right|got|want): | ,\ want\b
    | \bto\ (?:be|(?:deeply\ |strictly\ )?equal)\b(?=.*//|\ [\d'"\[{])
    """,
    re.VERBOSE,
)


class RunnerLines(NamedTuple):
    prose: list[str]
    """What the program itself said."""
    tests: list[str]
    """The names of the tests that failed."""
    comparisons: list[str]
    """Values that an assertion found unequal. They show that something is wrong, and not what."""
    code: list[str]
    """Stack frames and quoted source."""


def sort_lines(output: str) -> RunnerLines:
    found = RunnerLines([], [], [], [])
    is_pytest = "\nE   " in output
    asserts = bool(_ASSERTS.search(output))
    previous = ""
    for whole in output.splitlines():
        # Python quotes the source under each frame, and pytest the whole test.
        quoted = whole.startswith(("    ", ">")) and (is_pytest or previous.startswith('File "'))
        previous = whole = whole.strip()
        for start in range(0, len(whole), _LONGEST):
            _sort(whole[start : start + _LONGEST], quoted, asserts, found)
    # Some runners print a test's name again on a line of its own.
    tests = set(found.tests)
    found.prose[:] = [line for line in found.prose if line not in tests]
    return RunnerLines(*(list(dict.fromkeys(lines)) for lines in found))


def _sort(line: str, quoted: bool, asserts: bool, found: RunnerLines) -> None:
    if _BOILERPLATE.search(line):
        return
    if quoted or _CODE.search(line):
        found.code.append(line)
    elif test := _TEST_NAME.search(line):
        found.tests.append(next(filter(None, test.groups())))
        if test["reason"]:
            _sort(test["reason"], False, asserts, found)
    elif rest := _STOCK_PHRASE.sub(" ", line).strip(" :"):
        if asserts and _COMPARISON.search(line) and not _OTHER_ERROR.match(line):
            found.comparisons.append(rest)
        else:
            # Keeps the sign by which pytest marks an error's text.
            found.prose.append(f"E {rest}" if line.startswith("E ") else rest)
