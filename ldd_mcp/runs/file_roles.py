"""Telling code from its tests, their set-up and prose, by a file's path."""

import re

from ldd_mcp.runners.table import RUNNERS

_AMONG_TESTS = (
    r"(?:^|[/._-])(?:[tT]ests?|[sS]pecs?)[/._-]|Tests?\.|(?:^|/)(?:testdata|__snapshots__)/|\.snap$"
)
_HOLDS_TESTS = r"(?:^|/)test_[^/]*\.py$|[._](?:test|spec)\.\w+$|Tests?\.\w+$|/__tests__/"
_PROSE = (
    r"(?i)\.(?:md|mdx|rst|adoc)$|(?:^|/)(?:readme|licen[cs]e|changelog|news|authors)(?:\.txt)?$"
)


def is_among_tests(path: str) -> bool:
    """A test, or a helper or data that tests keep."""
    return re.search(_AMONG_TESTS, path) is not None


def holds_tests(path: str) -> bool:
    return re.search(_HOLDS_TESTS, path) is not None


def is_prose(path: str) -> bool:
    return re.search(_PROSE, path) is not None


def is_under_test(path: str) -> bool:
    set_up = "|".join(runner.set_up for runner in RUNNERS if runner.set_up)
    return not (
        is_among_tests(path) or is_prose(path) or re.fullmatch(set_up, path.rpartition("/")[2])
    )
