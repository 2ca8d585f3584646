"""A configured model plays a chain's parts."""
