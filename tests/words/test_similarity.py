import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.words.similarity import overlap, same_claim, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("parseHTTPHeader parse_http_header", ["parse", "http", "header"] * 2),
        ("Café crème", ["cafe", "creme"]),
        ("it doesn't, can't", ["it", "does", "not", "not"]),
        ("東京都", ["東京", "京都"]),
        ('a-b "c*" NEAR(', ["a", "b", "c", "near"]),
    ],
)
def test_words(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize(
    "other",
    [
        "The retry loop in the uploader is not safe when limit > 3",
        "The retry loop in the uploader isn't safe when limit > 3",
        "The retry loop in the uploader is safe when limit > 4",
        "The retry loop in the uploader is safe when limit >= 3",
    ],
)
def test_a_negation_number_or_operator_makes_another_claim(other):
    claim = "The retry loop in the uploader is safe when limit > 3"
    assert same_claim(claim, "the uploader's retry loops are safe when limit > 3.")
    assert not same_claim(claim, other)


@given(st.text(), st.text())
def test_overlap_is_a_similarity(first, second):
    assert 0 <= overlap(first, second) == overlap(second, first) <= 1
    assert same_claim(first, first)
