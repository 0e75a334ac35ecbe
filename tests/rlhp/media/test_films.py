import io
import json

import numpy as np
from PIL import Image, ImageSequence

from rlhp.envs import camera
from rlhp.media import sheets, video_out
from rlhp.media.films import Film
from tests.rlhp.fakes import DOT


def seconds(film):
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(video_out.of_film(film, ".png"))))
    return sum(frame.info["duration"] for frame in frames) / 1000


def test_a_film_keeps_how_its_episode_ended_and_its_video_dwells_on_that(tmp_path):
    path = tmp_path / "film.json"
    film = camera.shoot(DOT, lambda seen: np.zeros(1, int), None, 0, 60)
    assert film.ending == "truncated"  # MovingDot has only a time limit
    short = Film(
        [sheets.encode(list(film.pictures())[:5])], film.rewards[:5], 10, False, 0, "terminated"
    )
    short.write(path)
    assert Film.read(path) == short and seconds(short) == 1.4
    stored = json.loads(path.read_text())
    del stored["ending"]  # as in format 2
    path.write_text(json.dumps(stored))
    assert seconds(Film.read(path)) == 0.5
