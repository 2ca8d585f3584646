"""A configured model plays a debate's parts."""
