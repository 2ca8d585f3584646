from ldd_mcp.chain.primers import SeenPrimers

__all__ = ["SeenPrimers"]
