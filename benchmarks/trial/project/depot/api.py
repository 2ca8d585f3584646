"""Handlers of the public API. Each gives a status code and a JSON body."""

from typing import Any

from depot.app import App

Response = tuple[int, dict[str, Any]]


def health(app: App) -> Response:
    app.db.execute("SELECT 1")
    return 200, {"ok": True}
