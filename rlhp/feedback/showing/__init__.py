"""What people are shown of a stored clip."""
