"""Every row of the Python, numpy, scipy and gym tables, in one launched process."""

import importlib.util
import json
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tests.tf1compat.legacy.originals import EXPRESSIONS, recorded
from tf1compat import legacy
from tf1compat.legacy import numpy_names, python_names, scipy_names
from tf1compat.legacy.gym import names as gym_names

pytestmark = pytest.mark.skipif(not legacy.is_needed(), reason="this runtime has these names")
ATTEMPT = """import json, sys
from tests.tf1compat.programs.old.old_names import attempt_all
json.dump(attempt_all(json.load(sys.stdin)), open(sys.argv[1], "w"))"""
OPTIONAL = {"mujoco": "mujoco", "box2d": "Box2D"}
NP, GYM = "import numpy as np\n", "import gym\n"


def renamed(module, old, new):
    """A library may still have the old name, as another object of the same kind."""
    return (
        f"import {module}\nfrom tf1compat.legacy.python_names import resolve\n"
        f"result = callable({module}.{old}) == callable(resolve({new!r}))"
    )


def environment(env_id):
    return GYM + (
        f"env = gym.make({env_id!r}); env.seed(0); first = env.reset()\n"
        "after, reward, done, info = env.step(env.action_space.sample())\n"
        "result = type(first) is type(after) or int(first) >= 0"
    )


RENAMED = {"numpy": numpy_names.RENAMED, **python_names.RENAMED, **scipy_names.RENAMED}
ROWS = {
    **{f"{m}.{old}": renamed(m, old, new) for m in RENAMED for old, new in RENAMED[m].items()},
    **{
        old: f"import {new} as new, sys\nimport {old}\nresult = sys.modules[{old!r}] is new"
        for old, new in scipy_names.MOVED.items()
    },
    **{
        f"{module}.{name}": f"from {module} import {name} as it\nresult = it is not None"
        for module, members in gym_names.MODULES.items()
        for name in members
    },
    **{
        f"{place}: {env_id}": environment(env_id)
        for place, ids in gym_names.ENVIRONMENTS.values()
        for env_id in ids
    },
    "ragged arrays": NP + "result = np.array([[1], [1, 2]]).dtype == object",
    "copy only if need be": NP + "result = np.array([1, 2], copy=False).tolist() == [1, 2]",
    "one element as a number": NP + "result = np.array([1, np.ones(1)], float).shape == (2,)",
    "stacked generators": NP + "result = np.vstack([i] for i in range(3)).shape == (3, 1)",
    "ndarray is untouched": NP
    + "result = type(np.array([1])) is np.ndarray is np.empty(1).__class__",
    "today's libraries keep today's integers": NP
    + "result = eval('np.uint8(1) + 1', {'np': np, '__name__': 'scipy.misc'}).dtype == 'uint8'",
    "today's libraries keep today's ufuncs": NP
    + "result = eval('np.add(np.uint8(1), 1)', {'np': np, '__name__': 'scipy'}).dtype == 'uint8'",
    "a ufunc is still one": NP + "import pickle\n"
    "result = type(np.add) is np.ufunc and pickle.loads(pickle.dumps(np.add)) is np.add",
    "numpy's warnings name the program's line": NP + "import warnings\n"
    "with warnings.catch_warnings(record=True) as said:\n"
    "    warnings.simplefilter('always'); np.ones(2) / 0; np.uint8(200) + np.uint8(100)\n"
    "result = [(x.filename, x.lineno) for x in said] == [('<string>', 4)] * 2",
    "sampled sets": "import random\nresult = sorted(random.sample({1, 2}, 2)) == [1, 2]",
    "scipy resizes to bytes": NP + "from scipy.misc import imresize\n"
    "result = imresize(np.eye(2), (4, 4), 'nearest')[1].tolist() == [255, 255, 0, 0]",
    "a box2d car is drawn": GYM + "env = gym.make('CarRacing-v0')\n"
    "result = (env.reset().shape, env.render('rgb_array').shape) == ((96, 96, 3), (400, 600, 3))",
    "mujoco's state in columns": GYM + "env = gym.make('Hopper-v1').unwrapped\n"
    "env.model.data.qpos = [0, 2, 0, 0, 0, 0]; env.model.forward()\n"
    "result = env.model.data.qpos.shape == (6, 1) and env.sim.data.qpos[1].item() == 2",
    "a mujoco robot of the program's own": GYM + "from gym.envs.mujoco import mujoco_env\n"
    "class Own(mujoco_env.MujocoEnv):\n"
    "    def _step(self, a): self.do_simulation(a, 2); return self.state_vector(), 0, False, {}\n"
    "    def reset_model(self): return self.state_vector()\n"
    "env = Own('inverted_pendulum.xml', 2)\n"
    "result = not env.reset().any() and env.step([1])[0][0].item() > 0 and env.obs_dim == 4",
    "ranges of choices": GYM + "space = gym.spaces.MultiDiscrete([[0, 1], [-1, 1]])\n"
    "seen = {tuple(space.sample()) for _ in range(300)}\n"
    "result = seen == {(a, b) for a in (0, 1) for b in (-1, 0, 1)}",
    "skipped frames": GYM + "env = gym.wrappers.SkipWrapper(2)(gym.make('MountainCar-v0'))\n"
    "env.reset()\nresult = env.step(0)[1::2] == (-3, {'skip.stepcount': 3})",
    "a limit in seconds": GYM + "env = gym.make('MountainCar-v0').unwrapped\n"
    "env = gym.wrappers.TimeLimit(env, max_episode_seconds=0)\nenv.reset()\nresult = env.step(0)[2]",
    "a grid world": "from gym.envs.toy_text.discrete import DiscreteEnv\n"
    "env = DiscreteEnv(2, 1, {1: [[(0, 1, 0, False), (1, 0, 5, True)]]}, [0, 1])\n"
    "result = [env.reset(), env.step(0)] == [1, (0, 5, True, {'prob': 1})]",
    "a monitor's results": GYM + "import tempfile\nwith tempfile.TemporaryDirectory() as folder:\n"
    "    env = gym.wrappers.Monitor(gym.make('MountainCar-v0'), folder, False)\n"
    "    env.reset(); [env.step(0) for _ in range(200)]; env.close()\n"
    "    result = gym.monitoring.load_results(folder)['episode_rewards'] == [-200]",
    "one generator for all spaces": GYM + NP + "gym.spaces.prng.seed(7)\n"
    "drawn = [gym.spaces.Discrete(99).sample() for _ in range(3)]\n"
    "result = drawn == np.random.RandomState(7).randint(99, size=3).tolist()",
    "gymnasium is untouched": GYM + "import gymnasium\nenv = gymnasium.make('CartPole-v1')\n"
    "env.reset()\nresult = len(env.step(0)) == 5",
}
ORIGINALS = "from tests.tf1compat.legacy.originals import *\n"
NUMPY_NAMES = ORIGINALS + "result = compare('numpy')"
NUMPY_VALUES = ORIGINALS + "result = {text: evaluate(text) for text in EXPRESSIONS}"
# Their calls mean what they meant: only a parameter's name, or the way to say its default, is new.
AS_GOOD = "nanpercentile nanquantile percentile quantile reshape save unwrap"
# Apart from constants, these are what neither comes back nor has advice of its own.
OBSCURE = """MachAr Tester add_docstring add_newdoc add_newdoc_ufunc compare_chararrays deprecate
    deprecate_with_doc disp fastCopyAndTranspose format_parser get_array_wrap geterrobj int_asbuffer
    issctype issubclass_ lookfor maximum_sctype nbytes numarray oldnumeric sctype2char sctypeNA
    set_numeric_ops seterrobj source sys tracemalloc_domain typeNA who"""
REFUSALS = {
    "from gym import vector": "gym.vector is not provided: use gymnasium.vector",
    GYM + "gym.make('FetchReach-v1')": "use gymnasium-robotics",
    GYM + "gym.make('CartPool-v1')": "did you mean CartPole-v1?",
}


def launch(*words, **options):
    command = [sys.executable, "-m", "tf1compat", "run", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (folder / "attempt.py").write_text(f"import sys; sys.path.append('.')\n{ATTEMPT}")
    snippets = json.dumps([*ROWS.values(), *REFUSALS, NUMPY_NAMES, NUMPY_VALUES])
    done = launch(folder / "attempt.py", folder / "results.json", input=snippets)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("row", ROWS)
def test_a_row(results, row):
    for word, package in OPTIONAL.items():
        if word in row and not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    assert results[ROWS[row]] is True


def test_numpys_names_are_what_they_were_in_1_18(results):
    found = {name[len("numpy.") :]: how for name, how in results[NUMPY_NAMES].items()}
    assert {name: how for name, how in found.items() if how and name not in AS_GOOD.split()} == {}
    lost = {name for name, how in found.items() if how is None and not name.isupper()}
    assert lost - set(numpy_names.ADVICE) == set(OBSCURE.split())


def test_integers_and_functions_give_the_values_and_types_of_numpy_1_18(results):
    assert set(EXPRESSIONS) == set(recorded("expressions")), "record them again; see originals.py"
    assert results[NUMPY_VALUES] == recorded("expressions")


@pytest.mark.parametrize("snippet", REFUSALS)
def test_an_error_names_the_way_out(results, snippet):
    assert REFUSALS[snippet] in results[snippet]


@pytest.mark.parametrize(
    ("group", "source"),
    [("python", "from collections import Mapping"), ("numpy", NP + "np.float"), ("gym", GYM)],
)
def test_a_group_can_be_switched_off_and_an_import_alone_changes_nothing(tmp_path, group, source):
    script = tmp_path / "old.py"
    script.write_text(source)
    assert launch(script).returncode == 0
    assert launch("--without", group, script).returncode == 1
    plain = [sys.executable, "-c", f"import tf1compat\n{source}"]
    assert subprocess.run(plain, cwd=ROOT, capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("print 'hello'", "Python 2 syntax: use print(...)"),
        ("xrange(3)", "xrange: it is Python 2; use range"),
        ("{}.iteritems()", "iteritems: it is Python 2; use items"),
        ("import cPickle", "cPickle: it is Python 2; use pickle"),
    ],
)
def test_python_2_fails_with_what_to_write(tmp_path, source, advice):
    (tmp_path / "old.py").write_text(source)
    done = launch(tmp_path / "old.py")
    assert done.returncode == 1 and done.stderr.endswith(f"tf1compat: {advice}\n")
