"""The small project that the demo's agent works on."""

from pathlib import Path

_TEST = """\
import unittest

from {module} import {function}


class Test(unittest.TestCase):
    def test_half_a_cent_rounds_up(self):
        self.assertEqual(str({function}({arguments})), "{expected}")
"""

TOTAL_BY_ROUND = """\
def line_total(price, quantity):
    return round(float(price) * quantity, 2)
"""

TOTAL_BY_DECIMAL = """\
from decimal import ROUND_HALF_UP, Decimal


def line_total(price, quantity):
    return (Decimal(price) * quantity).quantize(Decimal("0.01"), ROUND_HALF_UP)
"""

TAX_BY_DECIMAL = """\
from decimal import ROUND_HALF_UP, Decimal


def sales_tax(price, rate):
    return (Decimal(price) * Decimal(rate)).quantize(Decimal("0.01"), ROUND_HALF_UP)
"""


def add_invoice_test(root: Path) -> None:
    test = _TEST.format(
        module="invoice", function="line_total", arguments='"2.675", 1', expected="2.68"
    )
    (root / "test_invoice.py").write_text(test, encoding="utf-8")


def add_tax_test(root: Path) -> None:
    test = _TEST.format(
        module="tax", function="sales_tax", arguments='"2.50", "0.05"', expected="0.13"
    )
    (root / "test_tax.py").write_text(test, encoding="utf-8")
