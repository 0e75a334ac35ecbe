"""Judge what runs have learned: evaluate, inspect, compare, and run studies."""
