import pytest

from ldd_mcp.words.similarity import split_words, stem


def stems(text):
    return {stem(word) for word in split_words(text)}


@pytest.mark.parametrize(
    "forms",
    [
        "validate validated validation",
        "use used using",
        "alias aliases",
        "authorize authorise authorization",
        "CLI clis",
        "база базы базой",
        "Новый нового новая",
        "주문 주문을 주문에서는",
        "الملفات ملفات ملف",
    ],
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len(stems(forms)) == 1


@pytest.mark.parametrize(
    "pair",
    [
        "import important",
        "access accessibility",
        "author authorization",
        "busy business",
        "contain container",
        "response responsive",
        "position positive",
        "document documentation",
        "client cli",
    ],
)
def test_unrelated_words_stay_apart(pair):
    assert len(stems(pair)) == 2
