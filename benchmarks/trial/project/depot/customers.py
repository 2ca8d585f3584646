"""Customers."""

import sqlite3

from depot.app import App


def get(app: App, customer_id: int) -> sqlite3.Row:
    row: sqlite3.Row | None = app.db.execute(
        "SELECT * FROM customers WHERE id = ?", (customer_id,)
    ).fetchone()
    if row is None:
        raise KeyError(customer_id)
    return row


def first_name(customer: sqlite3.Row) -> str:
    return str(customer["name"]).split()[0]
