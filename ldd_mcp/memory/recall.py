from pathlib import Path

from ldd_mcp.memory.store import Store


class Recaller:
    def __init__(self, store: Store, team_file: Path, embedding_model: str | None) -> None: ...
    def close(self) -> None: ...
