"""What we know of test runners, and reading their output."""
