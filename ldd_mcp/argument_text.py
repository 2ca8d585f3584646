"""The limit on a label."""

MAX_LABEL = 200
