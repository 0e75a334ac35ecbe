"""The encoder's download, with a stand-in for Hugging Face's client."""

import types

import pytest

from rlhp import UsageError
from rlhp.reward.encoded import encoder


def test_any_failure_names_its_first_cause_and_the_way_to_work_offline(monkeypatch):
    def download(*_, **__):
        raise RuntimeError("An error happened.") from TimeoutError("the proxy did not answer")

    hub = types.SimpleNamespace(
        try_to_load_from_cache=lambda *_, **__: None,
        hf_hub_download=download,
        constants=types.SimpleNamespace(HUGGINGFACE_HUB_CACHE="the/cache"),
    )
    monkeypatch.setattr(encoder, "extra", lambda *_: hub)
    with pytest.raises(UsageError, match=r"proxy did not answer.*offline.*hf download.*the/cache"):
        encoder.published_weights()
