"""Wait for the servers of a cluster to come up."""

from __future__ import annotations

import logging
import threading
import time
from typing import Mapping

from tf1compat.access.errors import SHARE_THE_SECRET, AccessError, ClusterError
from tf1compat.access.greeting import Refusal, why_unreachable
from tf1compat.access.proof import Access
from tf1compat.core import network

log = logging.getLogger(__name__)

FIRST_REMINDER_SECONDS = 2.0
REMINDER_SECONDS = 30.0


def wait_for_servers(
    addresses: Mapping[str, str], seconds: float, access: Access, advice: str = ""
) -> None:
    """Return once each task answers at its address; else raise, with the names of the rest."""
    access.require(addresses.values())
    deadline = time.monotonic() + seconds
    reminder = time.monotonic() + FIRST_REMINDER_SECONDS
    while addresses:
        patience = min(4, max(0.5, deadline - time.monotonic()))
        problems = find_problems(addresses, patience, access)
        if not problems:
            return
        addresses = {task: addresses[task] for task in problems}
        text = ", ".join(f"{task} at {addresses[task]} ({why})" for task, why in problems.items())
        if any(isinstance(why, Refusal) for why in problems.values()):
            raise AccessError(f"Cannot join {text}.", SHARE_THE_SECRET)
        if time.monotonic() >= deadline:
            raise ClusterError(
                f"The cluster is not ready after {seconds:g} s: {text}. Start what is missing, and "
                f"check its address and the firewall.{advice}"
            )
        if time.monotonic() >= reminder:
            log.warning("Waiting up to %.0f s more for %s.", deadline - time.monotonic(), text)
            reminder = time.monotonic() + REMINDER_SECONDS
        time.sleep(0.1)


def find_problems(addresses: Mapping[str, str], seconds: float, access: Access) -> dict[str, str]:
    """Call the tasks side by side, so that silent hosts do not add up; say why any gave no answer."""
    answers: dict[str, str | None] = {}

    def call(task: str) -> None:
        # An address of a form that we cannot probe is left to TensorFlow.
        parts = network.split_address(addresses[task])
        answers[task] = parts and why_unreachable(*parts, seconds, access)

    # Not a pool, which refuses work once the main thread has ended.
    threads = [threading.Thread(target=call, args=(task,), daemon=True) for task in addresses]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return {task: why for task in addresses for why in [answers[task]] if why}
