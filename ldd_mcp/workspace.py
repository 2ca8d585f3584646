"""Everything that a move needs: the project, its settings and its store."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

from ldd_mcp.config import Settings, load_settings
from ldd_mcp.lessons.recall import Recaller
from ldd_mcp.project import Project, from_environment
from ldd_mcp.store import records
from ldd_mcp.store.store import Store


class Workspace:
    def __init__(
        self,
        project: Project,
        *,
        checks: Mapping[str, str] | None = None,
        embedding_model: str | None = None,
    ) -> None:
        self.project = project
        self.checks = dict(checks or {})
        self.embedding_model = embedding_model or from_environment("LDD_EMBEDDING_MODEL")

    # Lazy, so that a fault in the settings reaches the agent as a tool error, and can be
    # mended without a restart, instead of killing a server whose stderr nobody reads.
    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.project.config_path)

    @cached_property
    def store(self) -> Store:
        return Store(self.project, lock_timeout=self.settings.lock_timeout)

    @cached_property
    def recaller(self) -> Recaller:
        return Recaller(self.store, self.embedding_model)

    def require_store(self, record_id: str, kind: records.Kind) -> None:
        """Refuse an id where there is no store, since a write would create one only to refuse."""
        if not self.store.exists():
            with self.store.read() as db:
                records.load(db, record_id, kind)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "recaller" in self.__dict__:
            self.recaller.close()
        if "store" in self.__dict__:
            self.store.close()
