"""How a run is going: its curves, films and advice, and the terminal's display."""
