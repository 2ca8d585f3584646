from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons.triggers.globs import path_matches


@pytest.mark.parametrize(
    ("globs", "inside", "outside"),
    [
        (["*.py"], "a/b/c.py", "a/b.pyi"),
        (["src/*.py"], "src/a/b.py", "lib/src/a.py"),
        (["src/**/*.py"], "src/a.py", "src.py"),
        (["**/test_*.py"], "test_a.py", "a/latest_a.py"),
        (["./src/"], "src/a/b", "src2/a"),
        (["/src"], "src/a", "a/src/b"),
        (["src\\*.py"], "src/a.py", "a.py"),
        (["*.{ts,tsx}"], "a.tsx", "a.js"),
        (["app/[id]/*"], "app/[id]/page.tsx", "app/x/page.tsx"),
        (["v[0-9]/?.sql"], "v1/a.sql", "v1/ab.sql"),
        (["*.py", "!tests/*"], "a.py", "tests/a.py"),
        (["!tests"], "a.py", "tests/a.py"),
    ],
)
def test_globs(globs, inside, outside):
    assert path_matches(inside, globs)
    assert not path_matches(outside, globs)


@given(st.text("ab.", max_size=6), st.text("ab*", min_size=1, max_size=6))
def test_stars_mean_what_they_do_to_fnmatch(path, glob):
    assert path_matches(path, [glob]) == fnmatchcase(path, glob)


@pytest.mark.parametrize(
    "glob", ["*a" * 100 + "?b", "{a,b}" * 90, "**/" * 150 + "b", "[z-a]", "[["]
)
def test_a_hostile_glob_ends(glob):
    assert not path_matches("a" * 200, [glob])
