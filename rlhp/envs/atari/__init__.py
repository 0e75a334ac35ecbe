"""Atari games, on ale-py or atari-py."""
