"""The types and interfaces that every other part builds on."""

VERSION = "0.2.0"
