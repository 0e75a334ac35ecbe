"""A dataset's own threads, which are an option of the dataset today."""

from __future__ import annotations

from typing import Any, NamedTuple

from tf1compat.core.backend import tf


class PrivateThreadPool(NamedTuple):
    """Each dataset that is given this gets so many threads; on 1.15 they shared them."""

    num_threads: int
    display_name: str | None = None
    max_intra_op_parallelism: int = 1


def override_threadpool(dataset: Any, thread_pool: PrivateThreadPool) -> Any:
    options = tf.data.Options()
    options.threading.private_threadpool_size = thread_pool.num_threads
    if thread_pool.max_intra_op_parallelism >= 0:
        options.threading.max_intra_op_parallelism = thread_pool.max_intra_op_parallelism
    return dataset.with_options(options)
