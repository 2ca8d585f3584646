"""Charges, refunds, invoices and vouchers."""

from depot import orders
from depot.app import App


def is_paid(app: App, order_id: int) -> bool:
    return orders.get(app, order_id)["charge_id"] is not None


def euros(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02} EUR"
