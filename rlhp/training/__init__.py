"""The training loop, the actor and its pool, lessons, and the messages between them."""
