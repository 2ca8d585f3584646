"""When each lesson was told, what that cost, and whether the flagged line was then mended."""
