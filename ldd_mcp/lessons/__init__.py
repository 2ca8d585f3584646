"""What a project has taught: storing it, sharing it and recalling it."""
