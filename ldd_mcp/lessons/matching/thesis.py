"""Moved to `scorer`."""

from ldd_mcp.lessons.matching.scorer import GENERIC, Query, Scorer, least_shown, rarity

__all__ = ["GENERIC", "Query", "Scorer", "least_shown", "rarity"]
