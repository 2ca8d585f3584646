import json
import random
import re
import warnings
from pathlib import Path

import pytest

from ldd_mcp.lessons.triggers.patterns import Searchable

SYNTAX = r"""
    \b \w \s \. \\ \( \1 \x61 \141 \0 \n \u0061 \] \é
    (?: (?= (?! (?<= (?<! (?> (?i) (?i: (?-i: (?x) (?s) (?a) (?P<n> (?P=n) (?# (?(1)
    {2} {0} {,2} {1,} {,} {} *? ++ [ab] ["'] " [^a] []a] [^]] (a|b) (ab) ) ) )
"""
PIECES = [*"aabbsikAB.^$|()[]{}*+?- ,1#İıſ\u212aé", *SYNTAX.split(), r"\N{DIGIT ONE}"]


def compiled(pattern):
    with warnings.catch_warnings(action="ignore"):
        try:
            return re.compile(pattern)
        except (re.error, ValueError):
            return None


def test_a_pattern_that_matches_is_never_ruled_out():
    rng = random.Random(1)
    matches = ruled_out = 0
    for _ in range(20_000):
        pattern = "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        if (regex := compiled(pattern)) is None:
            continue
        for _ in range(12):
            alphabet = rng.choice([pattern, pattern.swapcase(), "abAB1 .\\İıſKSIk"])
            line = "".join(rng.choices(alphabet, k=rng.randint(0, 5)))
            may_match = 1 in Searchable(["İ", line, ""]).candidates(pattern)
            assert may_match or not regex.search(line), (pattern, line)
            matches += bool(regex.search(line))
            ruled_out += not may_match
    assert min(matches, ruled_out) > 5000


def test_needed_text_must_stand_on_one_line():
    lines = Searchable(["İ open(", "mode", "OPEN(f, mode", ""])
    assert lines.candidates(r"(?i)open\(.*mode") == [2]


def test_real_patterns_are_mostly_ruled_out_and_never_wrongly():
    data = Path(__file__).parents[3] / "benchmarks" / "data"
    lessons, changes = (
        list(map(json.loads, (data / f"trigger_{name}.jsonl").read_text("utf-8").splitlines()))
        for name in ("lessons", "changes")
    )
    lines = [line for row in changes for file in row["faulty"].values() for line in file]
    kept = []
    for pattern in filter(
        None, (row.get(field) for row in lessons for field in ("when", "unless"))
    ):
        candidates, regex = Searchable(lines).candidates(pattern), re.compile(pattern)
        for index, line in enumerate(lines):
            kept.append(index in candidates)
            assert kept[-1] or not regex.search(line), (pattern, line)
    assert sum(kept) < len(kept) / 10


@pytest.mark.parametrize("pattern", ["(zz", "zz)", "zz[", "*zz", "zz**", r"zz\q", "zz\\", "zz(?z)"])
def test_a_malformed_pattern_is_left_for_re_to_name(pattern):
    assert Searchable(["other"]).candidates(pattern) == [0]
