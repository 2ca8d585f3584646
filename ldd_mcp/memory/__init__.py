"""The store, and what is learned from it. Hooks import this, so it stays light."""
