"""Start-up, memory and call times, beside an empty server and two peers."""
