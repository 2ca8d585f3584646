"""Finding candidates for lessons in what a project already has."""
