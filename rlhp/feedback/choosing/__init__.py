"""Which pairs to ask about."""
