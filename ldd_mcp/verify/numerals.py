"""Reads a text that is wholly one number, exactly, in each way that it could be meant."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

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


class ExponentTooLarge(ValueError):
    """Writing the number out would take unbounded time and memory."""


@dataclass(frozen=True)
class Numeral:
    readings: tuple[Fraction, ...]  # The usual one first. `50%` reads as 50 here.
    percent: bool
    currency: str | None
    marks: frozenset[str]  # Which of the point and the comma it is written with.


def read_numeral(text: str) -> Numeral | None:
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
        raise ExponentTooLarge
    sign = -1 if "-" in (match["sign"], match["late_sign"]) else 1
    return Numeral(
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
