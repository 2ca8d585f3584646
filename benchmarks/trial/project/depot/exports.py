"""Files and feeds that other systems read."""

from depot.app import App


def order_count(app: App, status: str) -> int:
    return int(
        app.db.execute("SELECT count(*) FROM orders WHERE status = ?", (status,)).fetchone()[0]
    )
