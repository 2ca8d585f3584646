"""Load a record, apply a move, store the result. Every player comes through here."""
