"""Fork under `protect_forks`, in the ways that work and in the one that hangs."""

import multiprocessing
import sys

from tf1compat.session import forks

forks.protect_forks()
assert "tensorflow" not in sys.modules

from tf1compat import tf  # noqa: E402

fork = multiprocessing.get_context("fork")
forks.STUCK_SECONDS = 0.5


def draw():
    # An operation with no seed takes one from the id generator.
    print("drew", tf.Session().run(tf.random.uniform([], 0, 2**62, tf.int64)), flush=True)


def in_child(target, *args):
    child = fork.Process(target=target, args=args)
    child.start()
    child.join()


tf.Graph()
in_child(draw)
in_child(draw)
in_child(lambda: [in_child(draw), in_child(draw)])
draw()
in_child(fork.Event().wait, 2 * forks.STUCK_SECONDS)
print("now the hang", flush=True)
in_child(draw)
