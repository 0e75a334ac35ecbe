"""The actor, the reward trainer and the coordinator, and how they are wired together."""
