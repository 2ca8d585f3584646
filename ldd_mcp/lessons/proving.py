from ldd_mcp.lessons.triggers.trigger import may_block, proven_among, with_proof

__all__ = ["may_block", "proven_among", "with_proof"]
