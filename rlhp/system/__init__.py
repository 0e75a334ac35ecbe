"""Processes, signals, atomic files and the errors that they raise: nothing here knows of learning."""
