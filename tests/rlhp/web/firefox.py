"""A system's own Firefox, driven over WebDriver BiDi: Playwright needs its own patched build."""

import itertools
import json
import re


class Firefox:
    def __init__(self, process, connect):
        address = process.until(lambda: re.search(r"listening on (ws://\S+)", process.output))[1]
        self._socket, self._ids = connect(f"{address}/session", proxy=None), itertools.count()
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def go(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="interactive")

    def value(self, expression):
        target = {"context": self._context}
        result = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        return result["result"].get("value")

    def press(self, key):
        keys = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self._call(
            "input.performActions",
            context=self._context,
            actions=[{"type": "key", "id": "keys", "actions": keys}],
        )
