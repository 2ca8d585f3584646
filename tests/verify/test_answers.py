from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.errors import RuleViolation
from ldd_mcp.verify.answers import compare

RIGHT = [
    ("42", "42.0"), ("$1,234", "1234"), ("1/2", "0.5"), ("5,600", "5600"), ("1,234.50", "1234.5"),
    ("+7", "7"), ("-0", "0"), ("−3", "-3"), ("–3.0", "-3"), ("-$5", "$-5"), ("5 €", "5.00"),
    ("42.", "42"), ("3.5.", "3.50"), ("$1,234.", "1234"), (".5", "0.5"), ("007", "7"),
    ("50%", "0.5"), ("50 %", "50.0%"), ("12.5%", "1/8"), ("1e3", "1,000"), ("2.5E-3", "0.0025"),
    ("3 × 10^5", "300000"), ("3×10⁻²", "0.03"), ("1 234 567", "1234567"), ("1\u202f234", "1234"),
    ("1'234", "1_234"), ("12,34,567", "1234567"), ("3,14", "3.14"), ("0,125", "0.125"),
    ("1.234,56", "1,234.56"), ("1.234.567", "1234567"), ("2.000", "2"), ("1,234", "1234.0"),
    ("1 1/2", "1.5"), ("-1½", "-3/2"), ("¾", "0.75"), ("1/-2", "-0.5"), ("2/6", "1/3"),
    ("４２．０", "42"), ("٤٢", "42"), ("3.10", "3.1"), ("9" * 9000, "9" * 9000 + ".0"),
    ("  Hello \n World", "hello world"), ("x + 1", "X+1"), ("[1, 2]", "[1,2]"), ("1/0", "1 / 0"),
    ("STRASSE", "straße"), ("caf\u00e9", "cafe\u0301"), ("1e999999999", "1E999999999"),
    ("**12**", "12"), (r"\boxed{12}", "12"), ("$12$", "12"), (r"\frac{3}{4}", "0.75"),
    ("yes.", "yes"), ("**Yes**.", "yes"), ("No!", "no"), ("*12*", "`12`"), ("__12__", "_12_"),
    (r"$$\boxed{\dfrac{3}{4}}$$", "3/4"), (r"\(-\tfrac12\)", "-0.5"), (r"\[ 12 \].", "12"),
    (r"-\frac{-1}{2}", ".5"), (r"1\frac{1}{2}", "1.5"), (r"\frac{a+b}{2}", "(a + b)/2"),
    (r"\boxed{\text{Paris}}", "paris"), (r"$\$1{,}234$", "1234"), (r"1\,000", "1000"),
    (r"50\%", "0.5"), ("**50**%", "0.5"), (r"3 \times 10^{-2}", "0.03"), ("**$5**", "5"),
    (r"\left(1, 2\right)", "(1,2)"), (r"90^\circ", "90°"), (r"12\text{ cm}", "12 cm"),
    ("是。", "是"),
]  # fmt: skip
WRONG = [
    ("**13**", "12"), (r"\boxed{1}\boxed{2}", "12"), ("$1$ or $2$", "1"), ("~~12~~", "12"),
    (r"\frac{4}{3}", "0.75"), (r"\frac{1}{2}3", "1/23"), (r"\frac{1}{2x}", "1/2x"), ("5!", "5"),
    (r"\frac{a+b}{c}", "a+b/c"), (r"2\frac{1}{2}", "21/2"), (r"2^{1}0", "2^10"), ("n!", "n"),
    ("2**3**2", "232"), ("**kwargs", "kwargs"), ("**a*", "a"), ("0.3...", "0.3"), ("yes?", "yes"),
    (r"\boxed{}", r"\text{}"), ("cd .", "cd"), ("*.py*", ".py"), (r"\sqrt{4}", "4"),
    ("-**5**", "5"),
    ("142", "42"), ("4", "42"), ("The answer is 42", "42"), ("not yes", "yes"), ("-5", "5"),
    ("--5", "5"), ("-$-5", "5"), ("5 kg", "5"), ("$5", "€5"), ("50%", "0.5%"), ("50%", "5"),
    ("0.333", "1/3"), ("0.30000000000000004", "0.3"), ("9007199254740993", "9007199254740992"),
    ("1e-400", "0"), ("1e400", "1e401"), ("1,234", "1.235"), ("1,000", "1"), ("1,2", "12"),
    ("1 2", "12"), ("12,34", "1234"), ("0.125", "125"), ("1½", "5.5"), ("2³", "23"), ("1/0", "0"),
    ("v3.10", "v3.1"), ("3.10.0", "3.1.0"), ("1.2.3", "123"), ("now here", "nowhere"),
    ("nan", "0"), ("inf", "infinity"), (".", "0"), ("$", "0"), ("42..", "42"), ("1/2/2024", "0.5"),
]  # fmt: skip
AMBIGUOUS = [
    ("__init__", "init"), ('"12"', "12"),
    ("1,234", "1.234"), ("1.234", "1234"), ("5,600", "5.6"), ("$1.000", "$1,000"), ("50%", "50"),
]  # fmt: skip


def short(text):
    return text[:24]


def outcome(answer, truth):
    try:
        return compare(answer, truth).correct
    except RuleViolation:
        return None


@pytest.mark.parametrize(("answer", "truth"), RIGHT, ids=short)
def test_equal_numbers_and_texts_are_right(answer, truth):
    assert (outcome(answer, truth), outcome(truth, answer)) == (True, True)


@pytest.mark.parametrize(("answer", "truth"), WRONG, ids=short)
def test_what_differs_under_every_reading_is_wrong(answer, truth):
    assert (outcome(answer, truth), outcome(truth, answer)) == (False, False)


@pytest.mark.parametrize(("answer", "truth"), AMBIGUOUS)
def test_a_verdict_that_depends_on_the_reading_is_refused(answer, truth):
    for pair in ((answer, truth), (truth, answer)):
        with pytest.raises(RuleViolation, match=r"ambiguous, because .* Write both"):
            compare(*pair)


def test_the_repair_for_an_ambiguous_number_settles_it():
    assert outcome("1.2340", "1234") is False


@pytest.mark.parametrize(
    "text", ["1e999999999", "-1E-999999999", "2×10^99999", "1e" + "9" * 19_000], ids=short
)
def test_a_huge_exponent_is_refused_under_the_field_that_holds_it(text):
    with pytest.raises(RuleViolation, match=r"^answer: its exponent"):
        compare(text, "1")
    with pytest.raises(RuleViolation, match=r"^ground_truth: its exponent"):
        compare("1", text)


@pytest.mark.parametrize(("text", "why"), [(" \n", "blank"), ("1" * 20_001, "longer")], ids=short)
def test_a_blank_or_overlong_value_is_refused(text, why):
    with pytest.raises(RuleViolation, match=why):
        compare(text, text)


@pytest.mark.parametrize(
    "unit", ["1", "1,", "1 ", "111 ", "1.", "½", "1/", ",11", "²", "**1", "$", "\\text{"]
)
def test_the_longest_near_numbers_get_a_verdict(unit):
    assert outcome(unit * (19_990 // len(unit)) + "x", "7") is False


@pytest.mark.parametrize("answer", ["8675", "8675.0", "9999", "8.675", "zebra"])
def test_neither_value_is_ever_quoted(answer):
    try:
        said = compare(answer, "8675").detail
    except RuleViolation as refusal:
        said = str(refusal)
    assert "8675" not in said
    assert answer not in said


@given(st.integers(-(10**30), 10**30))
def test_a_whole_number_equals_its_own_spellings_and_not_its_neighbour(n):
    for spelling in (f"{n:,}", f"${n:,}.00", f"{n:,}".replace(",", " "), f"{3 * n}/3", f"{n}0e-1"):
        assert outcome(spelling, str(n)) is True
        assert outcome(spelling, str(n + 1)) is False


MARKUP = ["**#**", "$#$", "`#`", "#.", r"\boxed{#}", r"\(#\)", r"\[ # \]"]


@given(st.lists(st.sampled_from(MARKUP), max_size=4, unique=True), st.fractions(), st.fractions())
def test_markup_changes_no_verdict(layers, a, b):
    text = rf"\frac{{{a.numerator}}}{{{a.denominator}}}"
    for layer in layers:
        text = layer.replace("#", text)
    assert outcome(text, str(a)) is True
    assert outcome(text, str(b)) is (a == b)


@given(st.fractions(), st.fractions())
def test_fractions_compare_exactly(a: Fraction, b: Fraction):
    assert outcome(f"{a.numerator * 2}/{a.denominator * 2}", str(b)) is (a == b)


TEXTS = st.text("0123456789" * 2 + ".,,  -+/$%e'_½²×^٣*`\\{}!", max_size=9) | st.text(max_size=20)


@settings(max_examples=500)
@given(TEXTS, TEXTS)
def test_any_two_texts_get_the_same_verdict_or_refusal_in_either_order(first, second):
    assert outcome(first, second) is outcome(second, first)
    assert outcome(first, f" {first} ") is not False
