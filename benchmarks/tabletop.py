"""Film a gripper that should put a red block on a white plate, among clutter, with a moving camera.

Everything is placed by a script and drawn by MuJoCo. Each episode has its own colours, light and view.
"""

from __future__ import annotations

import contextlib

import mujoco
import numpy as np

STEPS, FPS, HEIGHT, WIDTH = 30, 10, 168, 224
CLUTTER, WRONG_OBJECT = 7, 0.25
SCENE = """
<mujoco>
  <visual><quality shadowsize="0" offsamples="0" numslices="12" numstacks="8"/></visual>
  <asset>
    <texture name="cloth" type="2d" builtin="checker" width="8" height="8" rgb1="{}" rgb2="{}"/>
    <material name="cloth" texture="cloth" texrepeat="5 5"/>
  </asset>
  <worldbody>
    <light directional="true" dir="{} -1" castshadow="false"/>
    <geom type="plane" size="1.5 1.5 1" material="cloth"/>
    <body mocap="true">
      <geom type="cylinder" size=".02 .2" pos="0 0 .27" rgba=".6 .6 .6 1"/>
      <geom type="box" size=".055 .02 .015" pos="0 0 .06" rgba=".1 .1 .1 1"/>
      <geom type="box" size=".008 .015 .035" pos=".04 0 .015" rgba=".1 .1 .1 1"/>
      <geom type="box" size=".008 .015 .035" pos="-.04 0 .015" rgba=".1 .1 .1 1"/>
    </body>
    <body mocap="true"><geom type="cylinder" size=".08 .005" pos="0 0 -.025" rgba="1 1 1 1"/></body>
    <body mocap="true"><geom type="box" size=".03 .03 .03" rgba=".9 .05 .05 1"/></body>
    {}
  </worldbody>
</mujoco>"""
GRIPPER, PLATE, BLOCK = range(3)


def _scene(rng: np.random.Generator) -> str:
    def some(low: float, high: float, count: int = 3) -> str:
        return " ".join(map(str, rng.uniform(low, high, count)))

    clutter = "".join(
        f'<body mocap="true"><geom type="{rng.choice(["box", "cylinder", "ellipsoid"])}" '
        f'size="{some(0.02, 0.045)}" rgba="{some(0, 0.6, 1)} {some(0.2, 1, 2)} 1"/></body>'
        for _ in range(CLUTTER)
    )
    return SCENE.format(some(0.25, 0.6), some(0.25, 0.6), some(-1, 1, 2), clutter)


def _places(rng: np.random.Generator) -> np.ndarray:
    """`[steps, bodies, 3]`. The gripper may take the wrong object, may miss the plate, and may be slow."""
    start = np.column_stack(
        [rng.uniform(-0.25, 0.25, (3 + CLUTTER, 2)), np.full(3 + CLUTTER, 0.03)]
    )
    taken, up = BLOCK + (rng.random() < WRONG_OBJECT), np.array([0, 0, 0.15])
    goal = start[PLATE] + [*rng.normal(0, 0.15, 2), 0] * np.array(rng.random() < 0.5)
    stops = np.array([start[GRIPPER] + up, start[taken], (start[taken] + goal) / 2 + up, goal])
    times = np.arange(STEPS) * rng.uniform(2, 5) / STEPS
    places = np.repeat(start[None], STEPS, 0)
    places[:, GRIPPER] = np.column_stack([np.interp(times, range(4), x) for x in stops.T])
    places[times >= 1, taken] = places[times >= 1, GRIPPER]
    return places


def episode(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Its pictures, and its true rewards: the block is to be near the gripper, and near the plate."""
    model, places = mujoco.MjModel.from_xml_string(_scene(rng)), _places(rng)
    data, camera, pictures = mujoco.MjData(model), mujoco.MjvCamera(), []
    first = rng.uniform([0, -55, 0.75], [360, -30, 0.95])
    views = np.linspace(first, first + rng.normal(0, [25, 5, 0.05]), STEPS)
    with contextlib.closing(mujoco.Renderer(model, HEIGHT, WIDTH)) as renderer:
        for place, view in zip(places, views):
            data.mocap_pos, camera.lookat = place, rng.normal(0, 0.004, 3)
            camera.azimuth, camera.elevation, camera.distance = view
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            pictures.append(renderer.render())
    gaps = places[:, [GRIPPER, PLATE]] - places[:, [BLOCK]]
    return np.array(pictures), -np.linalg.norm(gaps, axis=2).sum(axis=1)
