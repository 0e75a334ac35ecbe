"""A gRPC proxy that passes on raw bytes, and injects faults into the calls that it is told to.

TensorFlow is not involved, so the errors that follow are the ones its runtime really raises.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.so_reuseport", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
]
# duplicate: forward the call twice and return the second answer.
# drop_reply: forward it, then answer UNAVAILABLE.   drop_request: answer UNAVAILABLE.
# hold: answer UNAVAILABLE and keep the call, for `release` to deliver late.
# stall: forward it and never answer.   cut: forward it, cancel it at once, and answer UNAVAILABLE.
KINDS = ("duplicate", "drop_reply", "drop_request", "hold", "stall", "cut")
STEP_METHODS = ("RunStep", "RunGraph", "RecvTensor")
LIMIT = 120


class Proxy(grpc.GenericRpcHandler):
    """Listens on `address` (loopback; any free port by default) and forwards to `upstream`."""

    def __init__(self, upstream, port=0):
        self.calls = []  # the name of each method called
        self.injected = 0
        self._plan, self._held, self._lock = [], [], threading.Lock()
        self._channel = grpc.insecure_channel(upstream, OPTIONS)
        self._server = grpc.server(ThreadPoolExecutor(64), [self], options=OPTIONS)
        self.address = f"127.0.0.1:{self._server.add_insecure_port(f'127.0.0.1:{port}')}"
        self._server.start()

    def inject(self, kind="duplicate", methods=STEP_METHODS, skip=0, times=1):
        """Let `skip` calls of `methods` pass, then spoil `times` of them. Replaces any old plan."""
        assert kind in KINDS, kind
        self.follow([None] * skip + [kind] * times, methods)

    def follow(self, plan, methods=STEP_METHODS):
        """`plan` has a kind of fault, or None, for each coming call of `methods`."""
        with self._lock:
            self._methods = (methods,) if isinstance(methods, str) else methods
            self._plan = list(plan)

    def clear(self):
        with self._lock:
            self._plan = []

    def release(self, step_seconds=10):
        """Deliver the calls that were held, newest first; return how many the task ran."""
        held, self._held, ran = self._held, [], 0
        for method, request in reversed(held):
            try:
                # Part of a step that is over may wait for the other parts for ever.
                seconds = step_seconds if method.endswith("RunStep") else 0.1
                self._channel.unary_unary(method)(request, timeout=seconds)
                ran += 1
            except grpc.RpcError:
                pass
        return ran

    def close(self):
        self._server.stop(0).wait(10)
        self._channel.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(
            lambda request, context: self._handle(details.method, request, context)
        )

    def _next_fault(self, name):
        with self._lock:
            self.calls.append(name)
            kind = self._plan.pop(0) if self._plan and name in self._methods else None
            self.injected += kind is not None
            return kind

    def _handle(self, method, request, context):
        kind = self._next_fault(method.rpartition("/")[2])
        if kind == "hold":
            self._held.append((method, request))
        if kind == "cut":
            call = self._channel.unary_unary(method).future(request, timeout=LIMIT)
            time.sleep(0.002)
            call.cancel()
        elif kind not in ("hold", "drop_request"):
            reply = self._forward(method, request, context)
            if kind == "duplicate":
                reply = self._forward(method, request, context)
            if kind in (None, "duplicate"):
                return reply
        while kind == "stall" and context.is_active():
            time.sleep(0.01)
        return context.abort(grpc.StatusCode.UNAVAILABLE, f"injected fault: {kind}")

    def _forward(self, method, request, context):
        call = self._channel.unary_unary(method).future(request, timeout=LIMIT)
        context.add_callback(call.cancel)
        try:
            return call.result()
        except grpc.FutureCancelledError:
            return context.abort(grpc.StatusCode.CANCELLED, "cancelled by the caller")
        except grpc.RpcError as error:
            return context.abort(error.code(), error.details())
