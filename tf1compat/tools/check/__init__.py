"""Read a project without running it, and find what the launcher cannot provide."""
