"""A configured model plays the questioner."""
