"""Parcels and the warehouse."""

from depot import catalog, orders
from depot.app import App


def contents_grams(app: App, order_id: int) -> int:
    return sum(
        line["quantity"] * catalog.get(app, line["sku"])["grams"]
        for line in orders.lines(app, order_id)
    )
