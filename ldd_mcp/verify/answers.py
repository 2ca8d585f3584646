"""Compares an answer with its ground truth. No verdict or refusal quotes either one."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import product

from ldd_mcp.errors import RuleViolation
from ldd_mcp.text import MAX_TEXT
from ldd_mcp.verify.verdict import Verdict

_TYPOGRAPHY = {
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-"),
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"), ""),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # Full-width ASCII.
}

_IDLE_SPACE = re.compile(r" (?:(?!\w)|(?<!\w ))")

_MAX_LAYERS = 8

# Each matches a whole answer. The inside holds no second marker, so `$1$ or $2$` is left alone.
_WRAPPERS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\*{1,3}([^\s*.][^*]*(?<!\s)|\.[0-9]+)\*{1,3}",
        r"_([^\W_][^_]*)_",
        r"__(?![a-z]+__)([^_]+)__",
        r"`+([^`]+)`+",
        r"\$\$((?:\\.|[^$\\])+)\$\$",
        r"\$((?:\\.|[^$\\])+)\$",
        r"\\\(((?:(?!\\[()]).)+)\\\)",
        r"\\\[((?:(?!\\[\[\]]).)+)\\\]",
        r"(.*[\w)\]}*`$%])[.。]",
        # After a number or a single letter, `!` is a factorial.
        r"((?:[^\W\d]| )*[^\W\d]{2})!",
    )
)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{(.+)\}")
_BOLD_PART = re.compile(r"(?<![\w)\]*/])\*\*([^\s*][^*]{0,200}(?<!\s))\*\*(?![\w(*/])")
_LATEX = tuple(
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|mbox|operatorname) ?\{([^{}]*)\}", r"\1"),
        (r"\\(?:left|right|displaystyle)(?![a-z])|\\!", ""),
        (r"\\[,;: ]|\\q?quad(?![a-z])", " "),
        (r"\\([%$])", r"\1"),
        (r"\{([,.])\}", r"\1"),
        (r"\\[dt]frac(?![a-z])", r"\\frac"),
        (r"\\frac ?([0-9]) ?([0-9])", r"\\frac{\1}{\2}"),
        (r"\\times(?![a-z])", "×"),
        (r"\\cdot(?![a-z])", "·"),
        (r"\\pi(?![a-z])", "π"),
        (r"\^ ?(?:\\circ|\{\\circ\})", "°"),
        (r"\^\{([+-]?[0-9]+|[a-z])\}(?![\w.,])", r"^\1"),
    )
)
# Only a fraction that is the whole answer: `\frac{1}{2}x` is not `1/2x`.
_FRACTION = re.compile(
    r"(?P<sign>[+-]?) ?(?P<whole>[0-9]*) ?\\frac ?"
    r"\{(?P<top>[^{}]+)\} ?\{(?P<bottom>[^{}]+)\}(?P<percent> ?%)?"
)

MAX_EXPONENT = 9_999

_CURRENCY = r"[$¢-¥฿\u20a0-\u20c0]"
_DIGITS = r"[0-9.,](?:[0-9.,'_]| (?=[0-9]))*"
_NUMBER = re.compile(
    rf"(?P<sign>[+-])? ?(?:(?P<before>{_CURRENCY}) ?(?P<late_sign>[+-])?)?"
    r"(?:(?:(?P<whole>[0-9]+) )?(?P<top>[0-9][0-9,]*) ?/ ?(?P<bottom>[+-]?[0-9][0-9,]*)"
    rf"|(?P<digits>{_DIGITS})(?:(?:e| ?[x×*·] ?10(?:\^|\*\*))(?P<exponent>[+-]?[0-9]+))?)"
    rf" ?(?:(?P<percent>%)|(?P<after>{_CURRENCY}))?"
)
_VULGAR = re.compile("[¼-¾\u2150-\u215e]")
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")


@dataclass(frozen=True)
class _Numeral:
    readings: tuple[Fraction, ...]  # The usual one first. `50%` reads as 50 here.
    percent: bool
    currency: str | None
    marks: frozenset[str]  # Which of the point and the comma it is written with.


def compare(answer: str, ground_truth: str) -> Verdict:
    """Right if the two are equal as numbers, or as text apart from case, spacing and markup."""
    given, truth = _folded("answer", answer), _folded("ground_truth", ground_truth)
    as_written = _same_text(given, truth)
    given, truth = _without_markup(given), _without_markup(truth)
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


def _compare_numbers(first: _Numeral, second: _Numeral) -> Verdict:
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


def without_optional_spaces(text: str) -> str:
    """Drop every space that is not between two words: `x = 1` is `x=1`, `1 2` not `12`."""
    return _IDLE_SPACE.sub("", text)


def _without_markup(text: str) -> str:
    """`text`, given in lower case with single spaces, as it would be written plainly."""
    for _ in range(_MAX_LAYERS):
        plainer = " ".join(_one_layer_less(text).split())
        if plainer in ("", text):
            break
        text = plainer
    return text


def _one_layer_less(text: str) -> str:
    for wrapper in _WRAPPERS:
        if (match := wrapper.fullmatch(text)) and _is_symmetric(text):
            return match[1]
    if (box := _BOX.fullmatch(text)) and _is_balanced(box[1]):
        return box[1]
    plainer = _BOLD_PART.sub(r"\1", text)
    for pattern, plain in _LATEX:
        plainer = pattern.sub(plain, plainer)
    fraction = _FRACTION.fullmatch(plainer)
    return _with_slash(fraction) if fraction else plainer


def _is_symmetric(text: str) -> bool:
    """False for `**a*`, whose stars are no emphasis."""
    return not text.endswith("*") or len(text.lstrip("*")) == len(text.rstrip("*"))


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == "{") - (character == "}")
        if depth < 0:
            return False
    return depth == 0


def _with_slash(fraction: re.Match[str]) -> str:
    sign, whole = fraction["sign"], fraction["whole"]
    top, bottom = fraction["top"].strip(), fraction["bottom"].strip()
    if whole and not (top + bottom).isdecimal():
        return fraction[0]
    if re.fullmatch(r"-[0-9,]+", top):
        sign, top = "" if sign == "-" else "-", top[1:]
    parts = (p if re.fullmatch(r"-?[0-9.,]+|\w", p) else f"({p})" for p in (top, bottom))
    return f"{sign}{whole}{' ' * bool(whole)}{'/'.join(parts)}{fraction['percent'] or ''}"


def _numeral(field: str, text: str) -> _Numeral | None:
    """The number that `text` spells, given in lower case with single spaces, or None."""
    match = _NUMBER.fullmatch(_in_ascii(text).removesuffix("."))
    if not match or (match["sign"] and match["late_sign"]):
        return None
    if match["before"] and (match["after"] or match["percent"]):
        return None
    sizes = _fraction(match) if match["top"] else _decimals(match["digits"])
    if not sizes:
        return None
    exponent = Decimal(match["exponent"] or 0)
    if exponent.copy_abs() > MAX_EXPONENT:
        # Writing the number out would take unbounded time and memory.
        raise RuleViolation(
            field,
            f"its exponent is beyond ±{MAX_EXPONENT:,}, too large to compare",
            "Scale both values down, or give correct and evidence instead",
        )
    sign = -1 if "-" in (match["sign"], match["late_sign"]) else 1
    return _Numeral(
        readings=tuple(sign * size * Fraction(10) ** int(exponent) for size in sizes),
        percent=bool(match["percent"]),
        currency=match["before"] or match["after"],
        marks=frozenset(match[0]) & {".", ","},
    )


def _in_ascii(text: str) -> str:
    # NFKC alone would turn 1½ into 11/2 and 2³ into 23.
    text = _VULGAR.sub(lambda found: " " + unicodedata.normalize("NFKC", found[0]), text)
    text = _SUPERSCRIPT.sub(lambda found: "^" + unicodedata.normalize("NFKC", found[0]), text)
    text = re.sub(r"\d", lambda found: str(int(found[0])), text)
    return " ".join(text.translate(str.maketrans("−⁄’", "-/'")).split())


def _fraction(match: re.Match[str]) -> list[Fraction]:
    top = _decimal(match["top"], point=".")
    bottom = _decimal(match["bottom"].lstrip("+-"), point=".")
    if top is None or not bottom:
        return []
    part = -top / bottom if match["bottom"].startswith("-") else top / bottom
    if not match["whole"]:
        return [part]
    # Only a proper fraction follows a whole number: `1 000/8` and `2 5/3` are something else.
    proper = 0 < part < 1 and not match["top"].startswith("0")
    return [Fraction(Decimal(match["whole"])) + part] if proper else []


def _decimals(digits: str) -> list[Fraction]:
    readings = (_decimal(digits, point) for point in ".,")
    return list(dict.fromkeys(reading for reading in readings if reading is not None))


def _decimal(digits: str, point: str) -> Fraction | None:
    """The value of `digits` if `point` is the decimal mark and any other mark groups digits."""
    whole, has_point, part = digits.partition(point)
    if has_point and not re.fullmatch(r"[0-9]+|(?:[0-9]{3} )+[0-9]{1,3}", part):
        return None
    in_threes = r"[1-9][0-9]{0,2}([.,'_ ])[0-9]{3}(?:\1[0-9]{3})*"
    in_lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    ungrouped = "[0-9]*" if point == "." else "[0-9]+"
    if not re.fullmatch(f"{ungrouped}|{in_threes}|{in_lakhs}", whole):
        return None
    # Decimal, because int() refuses more than a few thousand digits.
    return Fraction(Decimal(f"0{re.sub('[^0-9]', '', whole)}.{part.replace(' ', '')}"))
