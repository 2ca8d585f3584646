"""What changed, from git or from a saved diff."""
