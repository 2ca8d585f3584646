"""Compares an answer with its ground truth. No verdict or refusal quotes either one."""

import re
import unicodedata
from itertools import product

from ldd_mcp.errors import RuleViolation
from ldd_mcp.text import MAX_TEXT
from ldd_mcp.verify.markup import without_markup
from ldd_mcp.verify.numerals import MAX_EXPONENT, ExponentTooLarge, Numeral, read_numeral
from ldd_mcp.verify.spacing import without_optional_spaces
from ldd_mcp.verify.verdict import Verdict

_TYPOGRAPHY = {
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-"),
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"), ""),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # Full-width ASCII.
}


def compare(answer: str, ground_truth: str) -> Verdict:
    """Right if the two are equal as numbers, or as text apart from case, spacing and markup."""
    given, truth = _folded("answer", answer), _folded("ground_truth", ground_truth)
    as_written = _same_text(given, truth)
    given, truth = without_markup(given), without_markup(truth)
    if as_written or _same_text(given, truth):
        return Verdict(True, "ground_truth", "Equal as text.")
    if _same_text(_unquoted(given), _unquoted(truth)):
        raise RuleViolation(
            "answer",
            "the comparison with ground_truth is ambiguous, because they differ only in the "
            "quotes or underscores around them, which may be part of the value",
            "Write both in the same way",
        )
    first, second = _numeral("answer", given), _numeral("ground_truth", truth)
    if first and second:
        return _compare_numbers(first, second)
    if first or second:
        return Verdict(False, "ground_truth", "Different: only one of them is a bare number.")
    return Verdict(False, "ground_truth", "Different as text.")


def _same_text(first: str, second: str) -> bool:
    return without_optional_spaces(first) == without_optional_spaces(second)


def _unquoted(text: str) -> str:
    inside = re.fullmatch(r"""(?:["'“‘]|__)(.+?)(?:["'”’]|__)""", text)
    return inside[1] if inside else text


def _folded(field: str, text: str) -> str:
    if len(text) > MAX_TEXT:
        raise RuleViolation(
            field, f"it is longer than {MAX_TEXT:,} characters", "Send the final value alone"
        )
    caseless = unicodedata.normalize("NFD", text.translate(_TYPOGRAPHY)).casefold()
    folded = " ".join(unicodedata.normalize("NFC", caseless).split())
    if not folded:
        raise RuleViolation(
            field,
            "it is blank, so there is nothing to compare",
            "Send the value, or give correct and evidence instead",
        )
    return folded


def _numeral(field: str, text: str) -> Numeral | None:
    try:
        return read_numeral(text)
    except ExponentTooLarge:
        raise RuleViolation(
            field,
            f"its exponent is beyond ±{MAX_EXPONENT:,}, too large to compare",
            "Scale both values down, or give correct and evidence instead",
        ) from None


def _compare_numbers(first: Numeral, second: Numeral) -> Verdict:
    if first.currency and second.currency and first.currency != second.currency:
        return Verdict(False, "ground_truth", "Different currencies.")
    pairs = list(product(first.readings, second.readings))
    if {first.marks, second.marks} == {frozenset(","), frozenset()}:
        # If neither has a point, a comma before three digits groups thousands.
        pairs = pairs[:1]
    left, right = (100 if numeral.percent else 1 for numeral in (first, second))
    equal = [a / left == b / right for a, b in pairs]
    if equal[0]:
        return Verdict(True, "ground_truth", "Equal as numbers.")
    if any(equal):
        raise RuleViolation(
            "answer",
            "the comparison with ground_truth is ambiguous, because a comma or point before "
            "three digits may group thousands or start the decimals, and the verdict depends on it",
            "Write both without group separators and with a point for decimals; "
            "add a zero after exactly three decimals",
        )
    if any(a == b for a, b in pairs):
        raise RuleViolation(
            "answer",
            "the comparison with ground_truth is ambiguous, because only one has a percent sign, "
            "and the other may be a percentage or a plain number",
            "Write both with the percent sign, or both without",
        )
    return Verdict(False, "ground_truth", "Different as numbers.")
