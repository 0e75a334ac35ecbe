"""Updates that land once, however often the request for them is lost, delayed or repeated."""

from __future__ import annotations

import re
import secrets
from typing import Any, Callable, Iterable

from tf1compat.core.backend import tf
from tf1compat.session.effects import mark_repeatable, writes

_CLAIM_ATTEMPTS = 10


class SupersededError(RuntimeError):
    """Another writer has taken this writer's name, or the ps has lost its record of it."""


class ExactlyOnce:
    """Applies the writes that `build` makes exactly once for each call of `commit`.

        with tf.device("/job:ps/task:0"):
            blob = tf.get_variable("blob", initializer="", use_resource=True)
            new = tf.placeholder(tf.string, [])
            publish = ExactlyOnce("trainer:0", lambda: blob.assign(new))
        with cluster.session("ps") as session:
            publish.commit(session, {new: b"..."})

    `build` takes no arguments, reads placeholders made beforehand, and returns every write that
    it makes, in any structure. All of them must be on one task: the one of the enclosing device
    scope, or `device`. Commits on a task exclude each other, whoever makes them. The session's
    target must be that task; one from `Cluster.session` opens such a session by itself.

    `name` is unique to the writer and the same after it restarts. Under it the ps keeps a token,
    `[epoch, owner, count]`, that needs no initialiser and is in no checkpoint. A writer first
    claims the token, which voids whatever its predecessor still has on the way; each commit then
    applies only if it bears the owner and the next count. One thread uses an instance at a time.
    """

    def __init__(self, name: str, build: Callable[[], Any], *, device: str = "") -> None:
        if not isinstance(name, str) or not name:
            raise ValueError(f"A writer needs a name, such as 'worker:0', not {name!r}.")
        self.name = name
        self._session: Any = None
        self._held = [0, 0, 0]
        with tf.name_scope("exactly_once"), tf.device(device):
            self._handle = tf.raw_ops.VarHandleOp(
                dtype=tf.int64, shape=[3], shared_name=f"tf1compat/token/{name}"
            )
            # A device setter has sent the handle to a ps; the rest has to follow it there.
            self._task = _task_of(self._handle.device)
            with tf.device(self._task):
                self._wanted = tf.placeholder(tf.int64, [3], "wanted")
                self._claim = self._guarded(lambda held: self._wanted[0] > held[0], tf.no_op)
                self._commit = self._guarded(self._is_next, lambda: self._checked(build))

    def commit(self, session: Any, feed: Any = None) -> int:
        """Apply the writes once; return how many commits have landed under this name.

        A `tf1compat.Session` retries this under any policy. If it raises all the same, the commit
        has landed whole or not at all, and `committed` tells which.
        """
        if session is not self._session:
            self.committed(session)
        epoch, owner, count = self._held
        wanted, self._session = [epoch, owner, count + 1], None
        feed = {**(feed or {}), self._wanted: wanted}
        held = self._on_task(session).run(self._commit, feed).tolist()
        self._session = session
        if held != wanted:
            raise SupersededError(
                f"The commit of {self.name!r} was refused: another writer has that name now, or "
                "the ps was reset. Give each writer its own name."
            )
        self._held = wanted
        return count + 1

    def committed(self, session: Any) -> int:
        """Return how many commits have landed under this name. No earlier one can land later."""
        epoch, owner = self._held[0], 1 + secrets.randbits(62)
        self._session = None
        for _ in range(_CLAIM_ATTEMPTS):
            held = self._try_claim(self._on_task(session), epoch + 1, owner)
            if held[1] == owner:
                self._held, self._session = held, session
                return held[2]
            epoch = held[0]
        raise SupersededError(f"Others keep claiming {self.name!r}. Give each writer its own name.")

    def _on_task(self, session: Any) -> Any:
        return session.on_task(self._task) if hasattr(session, "on_task") else session

    def _try_claim(self, session: Any, epoch: int, owner: int) -> list[int]:
        options, metadata = tf.RunOptions(output_partition_graphs=True), tf.RunMetadata()
        held = session.run(self._claim, {self._wanted: [epoch, owner, -1]}, options, metadata)
        # Through another task the feeds would travel one by one, and a fault could split a commit.
        if len({_task_of(n.device) for g in metadata.partition_graphs for n in g.node[:1]}) > 1:
            raise ValueError(
                f"A commit on {self._task} needs a session whose target is that task, or any "
                "session from Cluster.session."
            )
        return held.tolist()

    def _is_next(self, held: Any) -> Any:
        return tf.reduce_all(tf.equal(self._wanted, held + [0, 0, 1]))  # noqa: RUF005

    def _guarded(self, condition: Callable[[Any], Any], build: Callable[[], Any]) -> Any:
        """If the token meets `condition`, write and then advance it. Gives the resulting token."""

        def advance(held: Any) -> Any:
            # A claim asks for a count of -1, and so keeps the count.
            token = tf.concat([self._wanted[:2], tf.maximum(self._wanted, held)[2:]], 0)
            with tf.control_dependencies([build()]):
                stored = tf.raw_ops.AssignVariableOp(resource=self._handle, value=token)
            with tf.control_dependencies([stored]):
                return tf.identity(token)

        def decide() -> Any:
            held = tf.cond(
                tf.raw_ops.VarIsInitializedOp(resource=self._handle),
                lambda: tf.raw_ops.ReadVariableOp(resource=self._handle, dtype=tf.int64),
                lambda: tf.zeros([3], tf.int64),
            )
            return tf.cond(condition(held), lambda: advance(held), lambda: tf.identity(held))

        result, guarded = _recorded(lambda: _locked(decide))
        for op in guarded:
            mark_repeatable(op)
        return result

    def _checked(self, build: Callable[[], Any]) -> Any:
        returned, inside = _recorded(build)
        made = [write for write in tf.nest.flatten(returned) if write is not None]
        own = {op.name for op in inside}
        early = any(getattr(write, "op", write).name not in own for write in made)
        if early or not made:
            raise ValueError(
                "`build` must make the writes itself and return them: one that was made beforehand "
                "would run unguarded."
            )
        for op in filter(writes, inside):
            # An operation on a resource runs where the resource is, whatever its own device says.
            device = next((t.device for t in op.inputs if t.dtype == tf.resource), op.device)
            if _task_of(device) != self._task:
                raise ValueError(
                    f"{op.name} writes on {device or 'no task'}, but the commit is on "
                    f"{self._task or 'no task'}. A commit is atomic on one task only: pass that "
                    "task as `device`, with one ExactlyOnce for each."
                )
        return tf.group(*made)


class ExactlyOnceGradients:
    """An optimiser's step in two phases: a read-only computation, then an exactly-once commit.

    Takes what `optimizer.compute_gradients` returns. Make it before the variables' initialiser.
    Variables may be spread over several ps tasks only with one instance, and one optimiser, each.
    """

    def __init__(
        self,
        name: str,
        optimizer: Any,
        gradients: Iterable[tuple[Any, Any]],
        global_step: Any = None,
    ) -> None:
        pairs = [(gradient, variable) for gradient, variable in gradients if gradient is not None]
        if not pairs:
            raise ValueError("No variable has a gradient. Does the loss depend on any?")
        task = _task_of(pairs[0][1].device)
        self._computed = [part for gradient, _ in pairs for part in _parts(gradient)]
        with tf.device(task):
            fed = [(_placeholder_like(gradient), variable) for gradient, variable in pairs]
            self._fed = [part for gradient, _ in fed for part in _parts(gradient)]
            # Never run: it makes the optimiser's own variables, which belong outside the guard.
            optimizer.apply_gradients(fed, global_step)
        self.writer = ExactlyOnce(
            name, lambda: optimizer.apply_gradients(fed, global_step), device=task
        )

    def step(
        self, session: Any, fetches: Any = (), feed: Any = None, commit_feed: Any = None
    ) -> Any:
        """Compute with `feed`, commit with `commit_feed` (a learning rate, say); give `fetches`."""
        result, values = session.run((fetches, self._computed), feed)
        self.writer.commit(session, {**dict(zip(self._fed, values)), **(commit_feed or {})})
        return result


def read_between_commits(variables: Any) -> Any:
    """Tensors, structured like `variables`, that never show half of a commit.

    The variables must be resource variables on one task.
    """
    flat = tf.nest.flatten(variables)
    tasks = {_task_of(variable.device) for variable in flat}
    if len(tasks) != 1 or not all(hasattr(variable, "handle") for variable in flat):
        raise ValueError("Only resource variables (use_resource=True) on one task can be read so.")
    with tf.name_scope("between_commits"), tf.device(tasks.pop()):
        values = _locked(lambda: [variable.read_value() for variable in flat])
    return tf.nest.pack_sequence_as(variables, tf.nest.flatten(values))


def _locked(build: Callable[[], Any]) -> Any:
    # The constructor would also start TensorFlow's eager runtime. That opens every card without
    # `allow_growth`, and the process then takes all their memory, whatever its sessions ask for.
    section = tf.CriticalSection.__new__(tf.CriticalSection)
    section._init_from_args(None, "tf1compat/commits")
    return section.execute(build, exclusive_resource_access=False)


def _recorded(build: Callable[[], Any]) -> tuple[Any, list[Any]]:
    """Return what `build` returns, and the operations that it added to the graph."""
    graph = tf.get_default_graph()
    before = {op.name for op in graph.get_operations()}
    return build(), [op for op in graph.get_operations() if op.name not in before]


def _task_of(device: str) -> str:
    job, task = (re.search(rf"/{field}:(\w+)", device) for field in ("job", "task"))
    return f"/job:{job[1]}/task:{task[1] if task else 0}" if job else ""


def _parts(gradient: Any) -> list[Any]:
    sparse = isinstance(gradient, tf.IndexedSlices)
    return [gradient.values, gradient.indices] if sparse else [gradient]


def _placeholder_like(gradient: Any) -> Any:
    parts = [tf.placeholder(part.dtype, part.shape) for part in _parts(gradient)]
    return tf.IndexedSlices(*parts) if len(parts) == 2 else parts[0]
