"""The commands that examine a project or an installation."""
