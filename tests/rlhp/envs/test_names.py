import re

import numpy as np
import pytest

from rlhp.envs import moving_dot, names, spaces
from rlhp.system.errors import UsageError

gym = pytest.importorskip("gymnasium")
S = gym.spaces
HOME = S.Dict(warmth=S.Box(0, 40, (1,)), heater=S.Discrete(3, start=1), wind=S.Box(0, 9, (2,)))


def spec_for(observed, actions, name="own", **more):
    return spaces.spec_of(name, "other", spaces.describe(observed, actions), **more)


@pytest.mark.parametrize(
    "space",
    [
        S.MultiDiscrete([3, 2]),
        S.MultiDiscrete([30, 4], start=[5, -1]),
        S.Dict(heater=S.Discrete(3), valve=S.Box(np.float32([2, -9]), np.float32([6, 0]))),
    ],
)
def test_values_are_the_environments_own(space):
    spec = spec_for(HOME, space)
    found = names.names_of(spec, {})
    assert [x.name for x in found.observed] == ["heater", "warmth", "wind 0", "wind 1"]
    assert len(names.column_names(found.actions)) == spec.action.width

    def own(features, rows):
        values = [x.values(rows)[0] for x in features]
        return [float(x.options[v]) if x.options else v for x, v in zip(features, values)]

    def flat(value):
        return np.hstack([value[k] for k in sorted(value)]) if isinstance(value, dict) else value

    for seed in range(10):
        space.seed(seed), HOME.seed(seed)
        seen, action = HOME.sample(), space.sample()
        vector = spaces.Observations.of(spec).encode(seen)["vector"][None]
        columns = spec.action.as_columns(spaces.Actions.of(spec).encode(action)[None])
        np.testing.assert_allclose(own(found.observed, vector), flat(seen), atol=1e-5)
        np.testing.assert_allclose(own(found.actions, columns), flat(action), atol=1e-5)


def test_the_user_names_all_or_some():
    spec = spec_for(HOME, S.MultiDiscrete([2, 2]))
    told = {"feature_names": "warmth=room (°C)", "action_names": "heater (off/on), fan"}
    found = names.names_of(spec, told)
    assert (found.observed[1].name, found.observed[1].unit) == ("room", "°C")
    assert names.column_names(found.observed)[:2] == ["heater = 1", "heater = 2"]
    assert names.column_names(found.actions)[2] == "action heater = on and fan = 0"


@pytest.mark.parametrize(
    "text, cause",
    [
        ("a,b", "has 2 names, and needs 4, for heater, warmth, wind 0, wind 1"),
        ("warmht=room", "Did you mean warmth"),
        ("a,b,c,b", "two are called 'b'"),
        ("heater=pump (off/on)", "names 2 options, but heater is a choice among 3"),
    ],
)
def test_names_that_do_not_fit_are_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        names.names_of(spec_for(HOME, S.Discrete(2)), {"feature_names": text})


@pytest.mark.parametrize("task", [x for x in names.TASKS if "MovingDot" not in x])
def test_the_table_agrees_with_gymnasium(task):
    name = max(x for x in gym.registry if re.fullmatch(rf"{task}-v\d", x))
    try:
        env = gym.make(name).unwrapped
    except gym.error.DependencyNotInstalled:
        pytest.skip("its engine is not installed")
    spec = spec_for(env.observation_space, env.action_space, name)
    found, row = names.names_of(spec, {}), names.task_of(spec)
    named = [x for x in found.observed if not x.name.startswith("feature")]
    assert len(named) == min(row.sizes) and not found.actions[0].name.startswith("action")
    assert set(names.items(row.first)) <= {x.name for x in named}
    step = getattr(env, "dt", getattr(env, "tau", None))
    assert step is None or row.seconds == pytest.approx(step)
    documented = dict(
        re.findall(r"\| (\d+) +\|(.*)", env.__doc__.split("## Observation")[-1])[::-1]
    )
    if len(documented) >= len(named):
        for index, feature in enumerate(named):
            said = documented[str(index)].lower()
            assert ("velocity" in feature.name) == ("velocity" in said), (feature.name, said)
            assert all(x in said for x in ("cos", "sin") if feature.name.startswith(x))
    if hasattr(env, "model") and any(x.name.endswith("torque") for x in found.actions):
        angles = {x.name: x.columns[0] for x in named}
        driven = env.model.jnt_qposadr[env.model.actuator_trnid[:, 0]]
        pose = np.arange(env.model.nq) / 100
        env.set_state(pose, np.zeros(env.model.nv))
        for motor, place in zip(found.actions, driven):
            column = angles.get(motor.name.replace("torque", "angle"))
            assert task == "Reacher" or env._get_obs()[column] == pose[place]


def test_a_task_of_another_size_is_numbered():
    wider = spec_for(S.Box(-1, 1, (12,)), S.Box(-1, 1, (3,)), "Hopper-v5")
    assert names.names_of(wider, {}).observed[0].name == "feature 0"
    assert [x.name for x in names.names_of(moving_dot.SPEC, {}).observed] == ["x", "y"]
