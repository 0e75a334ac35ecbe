"""The reward for images: the linear one, on their objects and their events."""
