"""Bring in labels and episodes that were made elsewhere."""
