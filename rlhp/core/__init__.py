"""The types, interfaces and plumbing that every other part builds on."""

VERSION = "0.2.0"
