import unittest

from depot import billing, orders
from depot.app import App


class Totals(unittest.TestCase):
    def test_a_total_adds_up_the_lines(self):
        app = App()
        app.db.execute("INSERT INTO order_lines VALUES (1, 'MUG', 2, 950), (1, 'PEN', 1, 120)")
        assert billing.euros(orders.total_cents(app, 1)) == "20.20 EUR"
