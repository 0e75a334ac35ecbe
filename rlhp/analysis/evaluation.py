"""Score a saved policy by the true reward and the user's own figures, beside their controller, and film it."""

from __future__ import annotations

import contextlib
import functools
import logging
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from rlhp import envs
from rlhp.analysis.intervals import mean_and_interval
from rlhp.analysis.playing import CUT_OFF, LENGTH, REWARDED, Controller, Played, play_episodes
from rlhp.analysis.playing import MAX_STEPS as MAX_STEPS
from rlhp.envs import camera
from rlhp.envs.player import Player
from rlhp.feedback.showing import filming
from rlhp.media import video_out as videos
from rlhp.nn.workload import is_small
from rlhp.run import checkpoints, plan
from rlhp.run.curves import INFO, PREDICTED, SUCCESS, SUCCESS_AT_END, TRUE
from rlhp.system import runtime, user_code
from rlhp.system.errors import UsageError
from rlhp.system.files import require_writable, write_atomically
from rlhp.training.preflight import trying_pictures

log = logging.getLogger(__name__)
MAX_ENVS = 16
# What a result calls each mean over the episodes, and what its table does.
_MEANS = {
    TRUE: ("mean_return", "return"),
    PREDICTED: ("learned_return", "learned reward"),
    SUCCESS: ("success_rate", "success at some step"),
    SUCCESS_AT_END: ("end_success_rate", "success at the end"),
    LENGTH: ("mean_length", "steps"),
}


def evaluate(
    run_dir: Path,
    episodes: int = 100,
    video: Path | None = None,
    seed: int = 0,
    device: str = "auto",
    debug: bool = False,
    env: str | None = None,
    threads: int | None = None,
    policy: Callable[[Any], Any] | str | None = None,
    max_steps: int = MAX_STEPS,
) -> dict[str, Any]:
    """`policy` is the user's controller, or its name."""
    for flag, value in (("episodes", episodes), ("max_steps", max_steps)):
        if value < 1:
            raise UsageError(f"--{flag} must be above 0, not {value}.")
    if video:
        require_writable(video, videos.ENDINGS)
    name, function = ("", None) if policy is None else _controller(policy)
    metadata = plan.existing_run(run_dir, {"env": env} if env else {}).metadata
    config = metadata.config
    checkpoints.require_some(run_dir, checkpoints.POLICY)
    find = functools.partial(plan.found_again, metadata, what=f"The policy in {run_dir}")
    spec, unfilmed = trying_pictures(find, bool(video))
    # A controller may keep state, so it plays one episode at a time wherever that can be done.
    count = min(episodes, spec.copies or (1 if function else MAX_ENVS))
    with contextlib.ExitStack() as stack:

        def playground() -> envs.VecEnv:
            made = envs.make(spec, count, seed, False, config.env_timeout)
            stack.callback(made.close)
            return made

        first = playground()  # it starts up while TensorFlow does
        runtime.load_tensorflow(debug, threads)
        from rlhp.run import saved

        chosen = runtime.choose_device(device, is_small(spec))
        agent, steps = saved.load_policy(run_dir, chosen, seed, spec)
        stack.callback(agent.close)
        needs_reward = config.learns_reward and (video or function)
        reward = saved.load_reward(run_dir, chosen) if needs_reward else None
        if function:
            how = episodes, seed, max_steps, reward, True
            controller = Controller(name, function, first, spec)
            theirs = play_episodes(Player([first], as_told=True), controller, *how, who=name)
            first.close()
            scores = _compared(play_episodes(Player([playground()]), agent.act, *how), theirs, name)
        else:
            scores = _scores(
                play_episodes(Player([first]), agent.act, episodes, seed, max_steps).figures
            )
        if video:
            if unfilmed:
                log.warning("The video does not show the environment's own pictures. %s", unfilmed)
                episode = filming.episode(spec, agent.act, seed, config.env_timeout)
                film = filming.film_of(spec, vars(config), [episode], reward, steps)
            else:
                film = camera.shoot(spec, agent.act, reward, seed, config.env_timeout)
            write_atomically(video, videos.of_film(film, video.suffix))
            log.info("Wrote %d pictures to %s.", len(film.rewards), video)
    return {"env": spec.name, "steps": steps, "episodes": episodes, **scores}


def _controller(policy: Any) -> tuple[str, Callable[[Any], Any]]:
    """Its name, and what to call. A class is made once."""
    if not (callable(policy) or (isinstance(policy, str) and ":" in policy)):
        raise UsageError(
            f"--policy takes a function of one observation, as in my_module:rules, not {policy!r}."
        )
    name = policy if isinstance(policy, str) else user_code.name_of(policy)
    found = user_code.find(name)
    try:
        return name, found() if isinstance(found, type) else found
    except Exception as error:
        raise UsageError(f"Cannot make a {name}: {user_code.last_words(error)}.") from None


def _named(figures: dict[str, np.ndarray], sum_up: Callable[[Any], Any]) -> dict[str, Any]:
    info = {k[len(INFO) :]: sum_up(x) for k, x in figures.items() if k.startswith(INFO)}
    known = {name: sum_up(figures[key]) for key, (name, _) in _MEANS.items() if key in figures}
    return {**known, "info": info}


def _scores(figures: dict[str, np.ndarray]) -> dict[str, Any]:
    return {
        **_named(figures, lambda x: float(np.mean(x))),
        "std_return": float(np.std(figures[TRUE])),
        "reward_per_step": float(figures[TRUE].sum() / figures[LENGTH].sum()),
        "has_reward": bool(figures[REWARDED].any()),
        "cut_off": int(figures[CUT_OFF].sum()),
    }


def _compared(agent: Played, controller: Played, name: str) -> dict[str, Any]:
    def with_interval(differences: Sequence[float]) -> dict[str, Any]:
        mean, low, high = mean_and_interval(differences)
        return {"mean": mean, "interval": None if low is None else [low, high]}

    never = {key: 0 * x for key, x in {**agent.figures, **controller.figures}.items()}
    ours, theirs = ({**never, **played.figures} for played in (agent, controller))
    return {
        **_scores(ours),
        "controller": {"name": name, **_scores(theirs)},
        "difference": _named({key: x - theirs[key] for key, x in ours.items()}, with_interval),
        "same_starts": agent.starts == controller.starts,
    }


def as_text(result: dict[str, Any]) -> str:
    lines = _comparison(result) if "controller" in result else _summary(result)
    players = [result, result.get("controller", result)]
    notes = []
    if not any(x["has_reward"] for x in players):
        notes.append("The environment's own reward was 0 at every step, so no return is shown.")
    cut_off = max(x["cut_off"] for x in players)
    if cut_off:
        notes.append(f"{cut_off} of the episodes did not end, and were cut off at --max_steps.")
    if "learned_return" in result:
        notes.append("The agent was trained on the learned reward, which therefore favours it.")
    if result.get("same_starts") is False:
        notes.append(
            "The two did not get the same episodes, since the environment starts differently from "
            "the same seed. Draw all that is random from what reset(seed=...) seeds."
        )
    return "\n".join([*lines, *notes])


def _number(value: float, sign: str = "") -> str:
    return f"{value + 0:{sign}.3g}" if abs(value) < 1 else f"{value:{sign},.2f}"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()


def _summary(result: dict[str, Any]) -> Iterator[str]:
    said = []
    if result["has_reward"]:
        said += ["mean return {mean_return:.2f}, deviation {std_return:.2f}"]
        said += ["reward {reward_per_step:.3g} a step"] * bool(result["cut_off"])
    if "success_rate" in result:
        said += ["successes {success_rate:.0%} at some step and {end_success_rate:.0%} at the end"]
    yield ("{env} after {steps:,} steps: " + ", ".join([*said, "{episodes} episodes"])).format(
        **result
    )
    rows = [[k, _number(x), _number(x / result["mean_length"])] for k, x in result["info"].items()]
    if rows:
        yield from _table([["info", "an episode", "a step"], *rows])


def _comparison(result: dict[str, Any]) -> Iterator[str]:
    theirs, difference = result["controller"], result["difference"]

    def row(label: str, ours: float, other: float, gap: dict[str, Any]) -> list[str]:
        interval = " to ".join(_number(end, "+") for end in gap["interval"] or ())
        return [label, _number(ours), _number(other), _number(gap["mean"], "+"), interval]

    says_nothing = {
        "mean_return": not (result["has_reward"] or theirs["has_reward"]),
        "mean_length": result["mean_length"] == theirs["mean_length"],
    }
    rows = [
        row(label, result[key], theirs[key], difference[key])
        for key, label in _MEANS.values()
        if key in result and not says_nothing.get(key)
    ]
    rows += [
        row(f"info: {k}", x, theirs["info"][k], difference["info"][k])
        for k, x in result["info"].items()
    ]
    yield "{env} after {steps:,} steps: the mean sums over {episodes} episodes".format(**result)
    yield from _table([["", "agent", theirs["name"], "difference", "95% interval"], *rows])
