"""Telling code from its tests, their set-up and prose, by a file's path."""

import re

from ldd_mcp.diff import file_kinds
from ldd_mcp.runners.table import RUNNERS

_HOLDS_TESTS = r"(?:^|/)test_[^/]*\.py$|[._](?:test|spec)\.\w+$|Tests?\.\w+$|/__tests__/"


def is_among_tests(path: str) -> bool:
    """A test, or a helper or data that tests keep."""
    return file_kinds.is_test(path) or path.endswith(".snap")


def holds_tests(path: str) -> bool:
    return re.search(_HOLDS_TESTS, path) is not None


def is_prose(path: str) -> bool:
    # Programs read many text files.
    may_be_data = path.endswith(".txt") and not re.search(r"(?:^|/)(?:docs?/|[A-Z]+\.txt$)", path)
    return file_kinds.is_prose(path) and not may_be_data


def is_under_test(path: str) -> bool:
    set_up = "|".join(runner.set_up for runner in RUNNERS if runner.set_up)
    return not (
        is_among_tests(path) or is_prose(path) or re.fullmatch(set_up, path.rpartition("/")[2])
    )
