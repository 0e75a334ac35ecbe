"""Serve as the ps of the cluster in a file."""

import sys

import tf1compat

tf1compat.load(quiet=True)
tf1compat.Cluster.from_file(sys.argv[1]).start_server("ps").join()
