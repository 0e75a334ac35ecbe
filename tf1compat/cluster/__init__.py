"""Clusters: their description, servers, confinement, readiness and in-process mode."""

from tf1compat.core.exports import lazily

__getattr__ = lazily(__name__, {"Cluster": "cluster", "ClusterError": "layout"})
