"""Products and their stock."""

import sqlite3

from depot.app import App


def get(app: App, sku: str) -> sqlite3.Row:
    row: sqlite3.Row | None = app.db.execute(
        "SELECT * FROM products WHERE sku = ?", (sku,)
    ).fetchone()
    if row is None:
        raise KeyError(sku)
    return row


def in_stock(app: App, sku: str, quantity: int = 1) -> bool:
    return bool(get(app, sku)["stock"] >= quantity)
