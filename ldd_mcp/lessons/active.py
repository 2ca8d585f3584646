from ldd_mcp.lessons.sources import active_in, active_lessons

__all__ = ["active_in", "active_lessons"]
