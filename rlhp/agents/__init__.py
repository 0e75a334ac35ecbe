"""The learners, each behind the `Agent` interface."""
