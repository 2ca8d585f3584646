from ldd_mcp.store.repeated_calls import *  # noqa: F403
