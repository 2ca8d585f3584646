"""Work that runs in the background."""

from depot.app import App


def unpaid_order_ids(app: App) -> list[int]:
    return [row["id"] for row in app.db.execute("SELECT id FROM orders WHERE status = 'new'")]
