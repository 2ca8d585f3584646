"""The lines that a change adds, from git or from a saved diff."""
