"""The rules of each protocol, as pure functions over frozen state."""
