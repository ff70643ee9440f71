"""`--robot metaworld:TASK-v3`: one of Meta-World's tasks, from pixels and the hand's state, with its own expert."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

import ocr_rt.sim  # noqa: F401  # which chooses how MuJoCo draws, before that is imported
from ocr_rt.control.environment import DEMONSTRATION, RunOptions
from ocr_rt.environments.demonstrations import TRIES
from ocr_rt.environments.gymnasium import GymEnvironment, layout_seed
from ocr_rt.errors import SetupError, choose, install_command
from ocr_rt.plan.archive import Plan

try:
    import gymnasium
    import mujoco
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS
    from metaworld.policies import ENV_POLICY_MAP
except ModuleNotFoundError as error:
    raise SetupError(
        f"Meta-World needs the package {error.name!r}. {install_command('sim,gym')}; and then, since it would bring an "
        "older MuJoCo: pip install --no-deps metaworld==3.1.2"
    ) from error

from ocr_rt.sim.camera import open_renderer
from ocr_rt.sim.pointing import Places, point_at_what_changes

SIZE = 256  # pixels a side
_VIEWS = "corner4", "corner", "corner2", "corner3", "topview", "behindGripper", "gripperPOV"
_HAND = 4  # of its observation's values are the robot's; the rest are the simulator's truth


def open_environment(stack: ExitStack, options: RunOptions, plan: Plan | None) -> GymEnvironment:
    options.take_only(*([] if plan else ["cameras"]))
    if plan:
        cameras = plan.manifest.perception.cameras
        views = list(cameras if set(cameras) <= set(_VIEWS) else _VIEWS[: 1 if len(cameras) == 1 else None])
    else:
        views = [choose("--camera", view, _VIEWS) for view in options.cameras or _VIEWS[:1]]
    return GymEnvironment(stack.enter_context(closing(PixelTask(options.which, views))), options, plan)


def record(folder: Path, options: RunOptions) -> int:
    with ExitStack() as stack:
        return open_environment(stack, options, None).record(folder)


def point_at_objects(task: str, seed: int = 0) -> list[str]:
    """The boxes that a roboticist would draw on the first frame that `record` makes with that seed: around whatever
    lies elsewhere in another layout, or is moved by the expert."""
    with closing(PixelTask(task, _VIEWS[:1])) as scene:
        moments, first_success = list[Places](), list[np.ndarray]()
        for layout in range(TRIES):
            scene.reset(seed=layout_seed(DEMONSTRATION, seed, layout))
            moments.append(Places.of(scene.data))
            if not first_success:
                segmentation = scene.segmentation()
                if scene.expert_succeeds():
                    first_success.append(segmentation)
                    moments.append(Places.of(scene.data))
        if not first_success:
            raise SetupError(f"The expert of {task} failed on {TRIES} layouts in a row.")
        return point_at_what_changes(scene.model, moments, "hand", first_success[0])


class PixelTask(gymnasium.Env):
    """A new layout for each seed. It is drawn without shadows or reflections, which take ten times as long."""

    def __init__(self, task: str, views: Sequence[str]) -> None:
        choose("The Meta-World task", task, ALL_V3_ENVIRONMENTS)
        self._env, self._expert, self._views = ALL_V3_ENVIRONMENTS[task](), ENV_POLICY_MAP[task](), views
        # These are what its own benchmarks set. The goal is observable only so that the expert can read it.
        self._env._set_task_called, self._env._partially_observable = True, False
        self._env._freeze_rand_vec, self._env.seeded_rand_vec = False, True
        del self._env.sawyer_observation_space
        self.model, self.data = self._env.model, self._env.data
        self.model.vis.quality.offsamples = 0
        self._renderer = open_renderer(self.model, SIZE, SIZE)

        spaces = gymnasium.spaces
        image, hand = spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8), spaces.Box(-np.inf, np.inf, (_HAND,))
        self.observation_space = spaces.Dict({"pixels": spaces.Dict(dict.fromkeys(views, image)), "agent_pos": hand})
        self.action_space = self._env.action_space
        self.metadata = {
            "render_fps": round(1 / self._env.dt),
            "state_names": ("x", "y", "z", "gripper_opening"),
            "action_names": ("dx", "dy", "dz", "grip"),
            "instruction": task.removesuffix("-v3").replace("-", " "),
        }

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._env.seed(seed)
        self._truth, info = self._env.reset()
        mujoco.mj_forward(self.model, self.data)  # or the first frame would show the last layout
        return self.observe(), info

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._truth, reward, terminated, truncated, info = self._env.step(action)
        return self.observe(), reward, terminated, truncated, info

    def expert_action(self) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that its gains are high
            return self._expert.get_action(self._truth.copy())

    def expert_succeeds(self) -> bool:
        """From here on. Nothing is drawn."""
        for _ in range(self._env.max_path_length):
            self._truth, *_, info = self._env.step(np.clip(self.expert_action(), -1, 1))
            if info["success"]:
                return True
        return False

    def segmentation(self) -> np.ndarray:
        """MuJoCo's own, of the first view."""
        self._renderer.enable_segmentation_rendering()
        segmentation = self._draw(self._views[0])
        self._renderer.disable_segmentation_rendering()
        return segmentation

    def close(self) -> None:
        self._renderer.close()
        self._env.close()

    def observe(self) -> dict[str, Any]:
        return {"pixels": {view: self._draw(view) for view in self._views}, "agent_pos": self._truth[:_HAND].copy()}

    def stage(self, view: str) -> mujoco.MjvScene:
        """What is about to be drawn."""
        self._renderer.update_scene(self.data, view)
        return self._renderer.scene

    def _draw(self, view: str) -> np.ndarray:
        self.stage(view)
        is_upside_down = self.data.camera(view).xmat[7] < -0.1  # the height of its y axis
        return np.rot90(self._renderer.render(), 2 if is_upside_down else 0)
