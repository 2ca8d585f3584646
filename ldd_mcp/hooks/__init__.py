"""What an agent is told, unasked, when its client fires a hook."""
