"""Doubt never merges: any word, symbol or order can be the point of a correction."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ldd_mcp.lessons import editing, team_file
from ldd_mcp.lessons.lesson import Lesson, exact_id, repeats
from tests.support.lessons import THESIS, recalled, record, stored, teach

DIFFERENT = [
    ("Prefer float to Decimal for prices", "Prefer Decimal to float for prices"),
    ("Build indexes in a transaction", "Build indexes in a transaction, except CONCURRENTLY"),
    ("Retry reads and writes", "Retry reads or writes"),
    ("Copy rows to the archive", "Copy rows from the archive"),
    ("Import user", "Import users"),
    ("Compare with <", "Compare with <="),
    ("Separate fields with ;", "Separate fields with ,"),
    ("Wait 1.5 seconds", "Wait 15 seconds"),
    ("Call parse_date", "Call parseDate"),
    ("Name it userId", "Name it userID"),
    ("Spell it URL, not url", "Spell it url, not URL"),
    ("Use Decimal over decimal", "Use decimal over Decimal"),
    ("Format it with %m", "Format it with %M"),
    ("Run chmod -r", "Run chmod -R"),
    ("Return `None`", "Return `none`"),
    ("Format dates as YYYY-MM-DD", "Format dates as yyyy-MM-dd"),
    ("Give sizes in Mb", "Give sizes in MB"),
    ("MB is the unit", "Mb is the unit"),
    ("Call save! on models", "Call save on models"),
    ("Always call save!", "Always call save"),
    ("Set X to true", "Set x to True"),
    ("End it with done;", "End it with done"),
    ("Test ./pkg/...", "Test ./pkg/"),
    ("Write resume", "Write résumé"),
    ("서버가 작업을 막는다", "서버를 작업이 막는다"),
]
_WORDS = "float Decimal price prefer except lock snapshot csv json 10 20 read reads 금액 to not"
WORDS = st.sampled_from(_WORDS.split())


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_lessons_that_differ_are_both_kept_and_both_shown(workspace, first, second):
    teach(workspace, "c_1", text=first)
    teach(workspace, "c_2", text=second)
    assert sorted(recalled(workspace)) == sorted([first, second])
    assert record(workspace, first).id != record(workspace, second).id
    assert record(workspace, second).text == second
    assert len(stored(workspace)) == 4


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_lessons_that_differ_do_not_share_a_line(first, second):
    assert len({exact_id("*", Lesson(text=text)) for text in (first, second)}) == 2
    lines = "\n".join(json.dumps({"lesson": text}) for text in (first, second, second))
    found = team_file.parse(lines.encode()).lines.values()
    assert [line.lesson.text for line in found] == [first, second]


@given(st.lists(WORDS, min_size=1, max_size=30), st.data())
def test_no_change_of_words_or_their_order_is_a_repeat(words, data):
    at = data.draw(st.integers(0, len(words)))
    changed = data.draw(
        st.permutations(words)
        | st.lists(WORDS, max_size=2).map(lambda new: [*words[:at], *new, *words[at + 1 :]])
        | WORDS.map(lambda new: [*words[:at], new, *words[at:]])
    )
    assume(changed and changed != words)
    assert not repeats(*(Lesson(THESIS, " ".join(each)) for each in (words, changed)))


@given(st.lists(WORDS, min_size=1, max_size=12), st.sampled_from([" ", "  ", "\n", ", "]))
def test_spacing_and_punctuation_alone_make_a_repeat(words, joint):
    assert repeats(Lesson(text=" ".join(words)), Lesson(text=joint.join(words) + "."))


def test_the_words_that_an_edit_replaced_can_be_recorded_again(workspace):
    old = record(workspace, "Indent with tabs.")
    editing.edit(workspace.store, old.id, {"text": "Indent with spaces."}, timeout=1)
    assert record(workspace, "Indent with spaces").id == old.id
    assert record(workspace, "Indent with tabs.").id != old.id
    assert len(stored(workspace)) == 2
