"""Clusters: their description, servers, access, readiness and in-process mode."""
