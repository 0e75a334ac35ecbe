"""Clips, pairs and labels: their store, their selection, their schedule and who answers."""
