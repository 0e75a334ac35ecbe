"""Small tasks whose goals are easier to see than to write, two of each kind.

The true reward stands for a person's wish. Each task's `script` is a hand-written controller that may
read the hidden state, and it sets the good score.
"""
