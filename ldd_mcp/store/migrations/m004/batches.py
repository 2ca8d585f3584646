"""The state from which a batch resumes."""

from sqlite_utils import Database


def up(db: Database) -> None:
    # `key` is a digest of the task and the models. `result` is JSON that holds no text.
    db.execute(
        "CREATE TABLE batch_attempts (key TEXT PRIMARY KEY, chain_id TEXT, result TEXT NOT NULL)"
    )
