from ldd_mcp.store.store import Store as ReadOnlyStore

__all__ = ["ReadOnlyStore"]
