"""One record for each coding client: its hooks, payloads, replies, transcripts and settings."""
