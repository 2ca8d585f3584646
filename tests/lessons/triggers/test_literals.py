import json
import random
import re
import warnings
from pathlib import Path

import pytest

from ldd_mcp.lessons.triggers.patterns import Lines, Prefilter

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
        prefilter = Prefilter(pattern)
        for _ in range(12):
            alphabet = rng.choice([pattern, pattern.swapcase(), "abAB1 .\\İıſKSIk"])
            line = "".join(rng.choices(alphabet, k=rng.randint(0, 5)))
            may_match = prefilter.first_candidate(Lines([line])) == 0
            clues, folded = prefilter.clues()
            may_match &= any(clue in Lines([line]).text(folded) for clue in clues)
            assert may_match or not regex.search(line), (pattern, line)
            matches += bool(regex.search(line))
            ruled_out += not may_match
    assert min(matches, ruled_out) > 5000


def test_needed_text_must_stand_in_order_on_one_line():
    prefilter = Prefilter(r"(?i)open\(.*mode")
    assert prefilter.first_candidate(Lines(["mode open(", "mode"])) is None
    assert prefilter.first_candidate(Lines(["İ open(", "mode", "OPEN(f, mode", ""])) == 2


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
        prefilter, regex = Prefilter(pattern), re.compile(pattern)
        for line in lines:
            kept.append(prefilter.first_candidate(Lines([line])) == 0)
            assert kept[-1] or not regex.search(line), (pattern, line)
    assert sum(kept) < len(kept) / 10


@pytest.mark.parametrize("pattern", ["(zz", "zz)", "zz[", "*zz", "zz**", r"zz\q", "zz\\", "zz(?z)"])
def test_a_malformed_pattern_is_left_for_re_to_name(pattern):
    assert Prefilter(pattern).first_candidate(Lines(["other"])) == 0
