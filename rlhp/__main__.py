"""`python -m rlhp` is the `rlhp` command."""

from rlhp.cli import run

if __name__ == "__main__":
    run()
