"""A Gymnasium environment in lock-step with the loop: one step for each tick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ocr_rt.control.environment import DEMONSTRATION, EVALUATION, Environment, RunOptions, Scene
from ocr_rt.control.loop import Loop, Tick
from ocr_rt.environments.demonstrations import RATE_HZ, record_successes
from ocr_rt.errors import SafetyStop, UsageError
from ocr_rt.observation import Frame, Observation
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.columns import IMAGES, STATE, VectorNames, numbered
from ocr_rt.policy.player import passing_through
from ocr_rt.policy.waypoints import Prediction
from ocr_rt.rig import NO_TOOL, UNLIMITED, CameraSpec, Rig

_STATE_KEYS = STATE, "agent_pos", "proprio", "state"  # the first that is there is the robot's
_SUCCESS_KEYS = "is_success", "success"
_RENDERED = "render"  # the camera of an environment whose observations hold no image
_MOST_STEPS = 2000  # in an episode of an environment that has no limit of its own

Key = tuple[str, ...]  # into nested dicts


def layout_seed(stream: int, seed: int, episode: int) -> int:
    return int(np.random.SeedSequence([stream, seed, episode]).generate_state(1)[0])


class Simulation:
    """The environment as the loop's robot and clock. It ends an episode at its first success."""

    name = "lock-step"
    limits = UNLIMITED  # a plan's own apply, in `select_action`

    def __init__(self, env: Any, state_key: Key, rate_hz: float) -> None:
        self.env, self._state_key, self._period = env, state_key, 1 / rate_hz
        self.observation: Any = None
        self.succeeded: bool | None = None  # None unless the environment says
        self.is_over, self._steps = True, 0
        self._action: np.ndarray | None = None

    def reset(self, stream: int, seed: int, episode: int) -> None:
        self.observation, _ = self.env.reset(seed=layout_seed(stream, seed, episode))
        self.succeeded, self.is_over, self._steps, self._action = None, False, 0, None

    def start(self, recover: bool = False) -> None:
        """It is always ready."""

    def state(self, at: float | None = None) -> np.ndarray:
        return np.array(_look_up(self.observation, self._state_key), float)

    def command(self, target: np.ndarray, lifetime: float) -> None:
        space = self.env.action_space
        self._action = np.clip(target, space.low, space.high).astype(space.dtype)

    def stop(self) -> None:
        """It moves only while the loop sleeps."""

    def now(self) -> float:
        return self._steps * self._period

    def sleep_until(self, deadline: float) -> None:
        self.observation, _, terminated, truncated, info = self.env.step(self._action)
        self._steps += 1
        self.succeeded = next((bool(info[key]) for key in _SUCCESS_KEYS if key in info), self.succeeded)
        self.is_over = bool(terminated or truncated or self.succeeded)


@dataclass(frozen=True)
class _Camera:
    simulation: Simulation
    key: Key | None  # None for what the environment renders

    def newest(self) -> Frame | None:
        simulation = self.simulation
        if simulation.is_over:
            return None
        image = simulation.env.render() if self.key is None else _look_up(simulation.observation, self.key)
        return Frame(np.array(image), time=simulation.now())


class GymEnvironment(Environment):
    """With no plan, it has all of its cameras, for recording."""

    def __init__(self, env: Any, options: RunOptions, plan: Plan | None) -> None:
        self._options, label = options, f"--robot {options.robot}"
        spaces = _leaves(env.observation_space)
        state_key = _find_state(spaces, label)
        if len(getattr(env.action_space, "shape", None) or ()) != 1 or not hasattr(env.action_space, "low"):
            raise UsageError(f"{label} has the actions {env.action_space}. They must be a Box of one dimension.")
        self.vectors = VectorNames(
            state=env.metadata.get("state_names") or numbered("state", spaces[state_key].shape[0]),
            action=env.metadata.get("action_names") or numbered("action", env.action_space.shape[0]),
        )
        self.rate_hz = plan.manifest.require_policy().rate_hz if plan else env.metadata.get("render_fps") or RATE_HZ
        self.simulation = self.robot = self.clock = Simulation(env, state_key, self.rate_hz)

        keys = _choose_cameras(
            _find_cameras(spaces, env, label), plan.manifest.perception.cameras if plan else (), label
        )
        cameras = {name: _Camera(self.simulation, key) for name, key in keys.items()}
        self.simulation.reset(EVALUATION, options.seed, 0)
        super().__init__(cameras, tuple(_spec(name, camera) for name, camera in cameras.items()))
        self.rig = Rig(robot=options.robot or "", flange_from_tool=NO_TOOL, limits=UNLIMITED, cameras=self.specs)

    def begin(self, episode: int, stream: int = EVALUATION) -> Scene:
        env = self.simulation.env
        self.simulation.reset(stream, self._options.seed, episode)
        steps = (env.spec and env.spec.max_episode_steps) or _MOST_STEPS
        return Scene(self._options.instruction or env.metadata.get("instruction", ""), steps / self.rate_hz)

    def survives(self, stop: SafetyStop) -> bool:
        """At its first step, the cause is not the policy's doing."""
        return self.simulation.now() > 0

    def verdict(self) -> bool | None:
        return self.simulation.succeeded

    def record(self, folder: Path) -> int:
        """By the environment's own `expert_action`."""
        env, period = self.simulation.env, 1 / self.rate_hz
        if not env.has_wrapper_attr("expert_action"):
            raise UsageError(
                f"--robot {self._options.robot} has no expert. Give the environment a method `expert_action()`, or "
                "write its demonstrations with `write_episode`."
            )
        if self._options.rate_hz not in (None, self.rate_hz):
            raise UsageError(f"This environment steps at {self.rate_hz:g} Hz. Leave --rate out.")

        def expert(_: Observation) -> Prediction[np.ndarray]:
            action = np.clip(env.get_wrapper_attr("expert_action")(), env.action_space.low, env.action_space.high)
            return Prediction((action,), done=False, period=period)

        def attempt(layout: int) -> list[Tick]:
            scene, ticks = self.begin(layout, DEMONSTRATION), list[Tick]()
            loop = Loop(self.cameras, self.robot, self.clock, self.rate_hz, instruction=scene.instruction)
            loop.run(expert, ticks.append, scene.seconds, passing_through(period))
            return [] if self.verdict() is False else ticks

        return record_successes(folder, self.recording_setup(self.rate_hz), self._options.episodes, attempt)


def _leaves(space: Any, key: Key = ()) -> dict[Key, Any]:
    if not isinstance(space, Mapping):
        return {key: space}
    return {path: leaf for name, part in space.items() for path, leaf in _leaves(part, (*key, name)).items()}


def _look_up(observation: Any, key: Key) -> Any:
    for name in key:
        observation = observation[name]
    return observation


def _listed(spaces: Mapping[Key, Any]) -> str:
    return "; ".join(f"{'/'.join(key) or 'only'} {space.dtype} {space.shape}" for key, space in spaces.items())


def _find_state(spaces: Mapping[Key, Any], label: str) -> Key:
    """Only a vector with one of these names, or the whole observation: any other may be the simulator's truth."""
    for key in (*((name,) for name in _STATE_KEYS), ()):
        if key in spaces and len(spaces[key].shape or ()) == 1:
            return key
    raise UsageError(
        f"{label} observes {_listed(spaces)}. The robot's state must be a vector under one of the keys "
        f"{', '.join(_STATE_KEYS)}."
    )


def _find_cameras(spaces: Mapping[Key, Any], env: Any, label: str) -> dict[str, Key | None]:
    images = (key for key, space in spaces.items() if space.dtype == np.uint8 and (space.shape or ())[2:] == (3,))
    cameras: dict[str, Key | None] = {key[-1].removeprefix(IMAGES): key for key in images}
    if not cameras and env.render_mode != "rgb_array":
        raise UsageError(
            f"{label} observes {_listed(spaces)}. It needs an image, uint8 (H, W, 3), or the render mode rgb_array."
        )
    return cameras or {_RENDERED: None}


def _choose_cameras(offered: dict[str, Key | None], wanted: Sequence[str], label: str) -> dict[str, Key | None]:
    """One camera serves a plan with one, whatever their names."""
    if not wanted:
        return offered
    if len(offered) == len(wanted) == 1:
        return dict(zip(wanted, offered.values(), strict=True))
    if not set(wanted) <= set(offered):
        raise UsageError(
            f"The plan needs the cameras {', '.join(wanted)}, and {label} has {', '.join(offered)}. Teach a plan from "
            "demonstrations with those."
        )
    return {name: offered[name] for name in wanted}


def _spec(name: str, camera: _Camera) -> CameraSpec:
    frame = camera.newest()
    assert frame is not None
    return CameraSpec(name=name, device=name, width=frame.rgb.shape[1], height=frame.rgb.shape[0])
