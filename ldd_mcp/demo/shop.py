"""The small project that the demo's agent works on."""

from contextlib import suppress
from pathlib import Path

from ldd_mcp import git

MONEY = """\
from decimal import ROUND_HALF_UP, Decimal


def to_cents(amount):
    return Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)
"""

INVOICE_BY_ROUND = """\
def line_total(price, quantity):
    return round(price * quantity, 2)
"""

INVOICE = """\
from money import to_cents


def line_total(price, quantity):
    return to_cents(price * quantity)
"""

TAX_BY_ROUND = """\
def sales_tax(price, rate):
    return round(price * rate, 2)
"""

TAX = """\
from money import to_cents


def sales_tax(price, rate):
    return to_cents(price * rate)
"""

COUPON_WITH_BUG = """\
def after_coupon(total, coupon):
    return total - coupon
"""

COUPON = """\
def after_coupon(total, coupon):
    return max(total - coupon, 0)
"""

COUPON_NEVER_NEGATIVE = """\
def after_coupon(total, coupon):
    return max(total - max(coupon, 0), 0)
"""

COUPON_TEST = """\
import unittest

from coupon import after_coupon


class Test(unittest.TestCase):
    def test_a_large_coupon_leaves_nothing_to_pay(self):
        self.assertEqual(after_coupon(5, 20), 0)

    def test_a_small_coupon_is_taken_off(self):
        self.assertEqual(after_coupon(20, 5), 15)
"""


def create(root: Path) -> None:
    root.mkdir()
    # Without git the story still plays, and `run` says what it cannot show.
    with suppress(git.GitError):
        git.run(root, "init")
        git.run(root, "config", "user.name", "demo")
        git.run(root, "config", "user.email", "demo@example.invalid")
    (root / "money.py").write_text(MONEY, encoding="utf-8")
