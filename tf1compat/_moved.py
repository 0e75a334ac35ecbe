"""The import paths of earlier releases -> where each module is now."""

_INTO = {
    "core": "backend faults internals network runtime launcher.imports",
    "session": "attempts devices effects exactly_once forks id_generator policy probe retry",
    "cluster": "confinement in_process layout readiness servers",
    "tools": "check check.command check.names check.source doctor",
}
MOVED = {
    f"tf1compat.{old}": f"tf1compat.{layer}.{old.replace('launcher.', '')}"
    for layer, modules in _INTO.items()
    for old in modules.split()
}
