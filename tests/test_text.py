import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.text import clean, clip, label, normalized, printable, quoted

any_text = st.text(st.characters(exclude_categories=()))


@pytest.mark.parametrize("text", ["Off-by one", " OFF_BY__ONE ", "off\u2013by\tone"])
def test_labels_ignore_case_spaces_and_hyphens(text):
    assert label(text) == "off_by_one"


def test_labels_keep_other_differences():
    assert len({label(name) for name in ("c", "c++", "c#")}) == 3


def test_a_terminal_is_given_nothing_to_obey():
    assert printable("a\x1b[2J\x1b]0;title\x07b\r\x9b\u202ec\n\td") == "abc\n\td"


@given(any_text)
def test_clean_text_can_be_stored(text):
    assert b"\0" not in clean(text).encode()


@given(st.text(), st.integers(1, 50))
def test_clipped_and_quoted_text_keeps_its_bounds(text, limit):
    assert len(clip(text, limit)) <= limit
    assert "\n" not in json.loads(quoted(text, limit))


def test_normalising_cuts_only_a_pile_of_marks():
    assert normalized("NFC", "Vie\u0323\u0302t ﬁ") == "Việt ﬁ"
    assert len(normalized("NFD", "a" + "\u0323\u0301" * 10_000 + "b")) == 32
