"""A run's folder: its plan, metadata, checkpoints and curves, and migrations of older formats."""
