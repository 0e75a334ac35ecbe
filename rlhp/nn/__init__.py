"""Layers and torsos: the TensorFlow building blocks of the policies and the reward predictors."""
