"""The label store: clips, pairs and labels in one SQLite file. See docs/run-folder.md."""
