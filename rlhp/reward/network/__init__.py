"""A reward for images: an ensemble of neural networks."""
