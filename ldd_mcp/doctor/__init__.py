"""Checks of a project's store and its clients' set-up."""
