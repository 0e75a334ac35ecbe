"""A run's folder: planning it, what is saved in it, and what can be made from that."""
