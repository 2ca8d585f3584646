from ldd_mcp.lessons.recall import recall_error

__all__ = ["recall_error"]
