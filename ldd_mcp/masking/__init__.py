"""Finding keys, tokens and passwords in text, and masking them."""
