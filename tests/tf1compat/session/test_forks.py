import ctypes
import os
import re
import sys
from pathlib import Path

import pytest

from tests.commands import ROOT
from tf1compat.session import forks
from tf1compat.session.id_generator import GeneratorError, IdGenerator, State, symbol_offsets

PROGRAMS = Path(__file__).parents[1] / "programs"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reseeding needs Linux")


def test_children_draw_their_own_numbers_and_only_a_real_hang_is_reported(start):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = start(PROGRAMS / "forking.py", program=[sys.executable], env=environment)
    command.until_it_says("forked after a session was made")
    before, after = command.output.split("now the hang")
    assert len(set(re.findall(r"drew (\d+)", before))) == 5
    assert "forked after" not in before
    assert "drew" not in after


def test_reseeding_changes_what_tensorflow_draws():
    generator = IdGenerator.find()
    saved = bytes(generator._state)

    def draws_from_the_saved_state(reseed):
        ctypes.memmove(ctypes.addressof(generator._state), saved, len(saved))
        if reseed:
            generator.reseed()
        return {generator.draw() for _ in range(1000)}

    inherited = draws_from_the_saved_state(reseed=False)
    assert draws_from_the_saved_state(reseed=False) == inherited
    assert not draws_from_the_saved_state(reseed=True) & inherited


def test_memory_that_does_not_follow_the_draws_is_refused_untouched():
    impostor = State(index=1)
    before = bytes(impostor)
    with pytest.raises(GeneratorError, match="does not match"):
        IdGenerator(IdGenerator.find().draw, ctypes.addressof(impostor))
    assert bytes(impostor) == before


def test_a_wild_address_is_not_followed():
    with pytest.raises(GeneratorError, match="not in writable memory"):
        IdGenerator(lambda: 0, 8)


def test_a_missing_symbol_is_named():
    import numpy.random.mtrand as library

    with pytest.raises(GeneratorError, match=r"no symbol absent|stripped"):
        symbol_offsets(library.__file__, "absent")


def test_an_unknown_build_gets_one_warning_and_still_forks(monkeypatch, warnings_logged):
    monkeypatch.setattr(
        "tf1compat.session.id_generator._SYMBOLS", [("another_name", "another_pointer")]
    )
    guard = forks._Guard()
    guard.before()
    guard.before()
    (warning,) = warnings_logged
    assert "has no random::New64" in warning
    assert "spawn" in warning
