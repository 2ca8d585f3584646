from ldd_mcp.cli import main

main()
