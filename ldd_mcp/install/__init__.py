"""Adding the server, skills and hooks to a client's settings, and removing them."""
