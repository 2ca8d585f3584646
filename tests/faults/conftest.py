import sys

# These tests set limits on running processes and read /proc.
collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]
