"""`ldd-mcp demo`: a scripted agent, a real server and real tests."""
