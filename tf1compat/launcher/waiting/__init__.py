"""Waits for other tasks: name who is missing, and end a wait that cannot end."""
