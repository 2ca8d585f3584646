"""Orders. A status is new, paid, shipped or cancelled."""

import sqlite3

from depot.app import App


def get(app: App, order_id: int) -> sqlite3.Row:
    row: sqlite3.Row | None = app.db.execute(
        "SELECT * FROM orders WHERE id = ?", (order_id,)
    ).fetchone()
    if row is None:
        raise KeyError(order_id)
    return row


def lines(app: App, order_id: int) -> list[sqlite3.Row]:
    return app.db.execute("SELECT * FROM order_lines WHERE order_id = ?", (order_id,)).fetchall()


def total_cents(app: App, order_id: int) -> int:
    return sum(line["quantity"] * line["cents"] for line in lines(app, order_id))
