"""Deep reinforcement learning from human preferences: see `python run.py --help`."""

if __name__ == "__main__":
    try:
        from rlhp.cli import run
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    run()
