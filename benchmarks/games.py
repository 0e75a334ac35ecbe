"""The suite of Atari games, which judges every change to their preset."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterator

import numpy as np

import rlhp
from benchmarks.harness import KEPT, Figure
from benchmarks.learning import rows_of
from rlhp import envs
from rlhp.analysis.playing import play_episodes
from rlhp.config import EnvSettings
from rlhp.envs.player import Player
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import plots

# What random play scores, and MR.Q (Fujimoto et al. 2025) after 500,000 steps on the true reward.
GAMES = {
    "BeamRiderNoFrameskip-v4": (364, 1640),
    "BoxingNoFrameskip-v4": (0.1, 94),
    "BreakoutNoFrameskip-v4": (1.7, 19),
    "EnduroNoFrameskip-v4": (0, 971),
    "FreewayNoFrameskip-v4": (0, 32),
    "PongNoFrameskip-v4": (-20.7, 11),
    "QbertNoFrameskip-v4": (164, 3525),
    "SeaquestNoFrameskip-v4": (68, 1770),
}
EPISODES, FIRST_LABELS, SECONDS_A_PAIR = 30, 200, 5


def _decided(folder: Path, count: int | None = None) -> float:
    """The share of a run's first so many answers that name a winner."""
    with LabelStore(folder, read_only=True) as store:
        first = store.history()[::-1][:count]
    return float(np.mean([label.choice in ("left", "right") for label in first]))


def _shares(rows: list[dict[str, Any]], target: float | None) -> Iterator[Figure]:
    shares = []
    for row in rows:
        game = row["settings"]["env"]
        poor, good = GAMES[game]
        shares.append(min(1.0, (row["mean"] - poor) / (good - poor)))
        yield Figure(f"{game}: score", row["mean"])
        yield Figure(f"{game}: share", shares[-1])
    yield Figure("mean share", float(np.mean(shares)), at_least=target)
    yield Figure("least share", min(shares), at_least=target and target / 2)


def games(scratch: Path) -> Iterator[Figure]:
    """Eight Atari games, by default settings and the coarse teacher."""
    rows = rows_of("games", EPISODES)
    yield from _shares(rows, 0.8)
    for row in rows:
        game, folder = row["settings"]["env"], Path(row["each"][0]["folder"])
        minutes = rlhp.Run(folder).summary["wall_seconds"] / 60
        yield Figure(f"{game}: minutes, with a run on each core", minutes, at_most=30)
        yield Figure(f"{game}: pairs decided", _decided(folder))
        yield Figure(f"{game}: first pairs decided", _decided(folder, FIRST_LABELS))


def games_true_reward(scratch: Path) -> Iterator[Figure]:
    """The same games and learner, on the true reward."""
    yield from _shares(rows_of("games_true_reward", EPISODES), None)


def random_pairs(scratch: Path) -> Iterator[Figure]:
    """How many of each game's first pairs the coarse teacher decides, if they are drawn at random."""
    how = {"teacher": "coarse", "pair_selection": "uniform", "n_initial_prefs": FIRST_LABELS}
    for game in GAMES:
        run = rlhp.train(game, mode="gather_initial_prefs", log_dir=scratch / game, **how)
        yield Figure(game, _decided(run.folder))


def _random_play(game: str) -> float:
    spec, rng = envs.find(EnvSettings(game)), np.random.default_rng(0)
    with contextlib.closing(envs.make(spec, 10, 0)) as env:
        played = play_episodes(Player([env]), lambda _: spec.action.sample(rng, 10), EPISODES)
        returns = played.figures["return/true"]
    return float(np.mean(returns))


def other_games(scratch: Path) -> Iterator[Figure]:
    """Two games from outside the suite, beside a new random action at each step."""
    for row in rows_of("other_games", EPISODES):
        game = row["settings"]["env"]
        yield Figure(f"{game}: score", row["mean"])
        yield Figure(f"{game}: random play", _random_play(game))


def pong_labels(scratch: Path) -> Iterator[Figure]:
    """Pong from fewer labels, beside the runs of `pong`; it draws pong_labels.png."""
    rows = rows_of("pong_labels", EPISODES) + rows_of("pong", EPISODES)
    runs = [run for row in rows for run in row["each"]]
    for run in runs:
        yield Figure(f"{run['labels']} labels, seed {run['seed']}", run["score"])
    figure, (panel,) = plots.panels(1, 5.5)
    minutes = [run["labels"] * SECONDS_A_PAIR / 60 for run in runs]
    panel.plot(minutes, [run["score"] for run in runs], "o", color="#1f4e80")
    panel.set(xlim=(0, None), ylim=(-22, 22), ylabel="Pong's score")
    panel.set_xlabel(f"minutes of labelling, at {SECONDS_A_PAIR} s a pair")
    (KEPT / "pong_labels.png").write_bytes(plots.png(figure))


ALL = [games, games_true_reward, random_pairs, other_games, pong_labels]
