"""A plan at work: from pixels to slots, and from an observation to an action."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ocr_rt.engines.select import open_backend
from ocr_rt.errors import PlanError, UsageError, choose
from ocr_rt.observation import Frame, Observation, RobotState, require_possible_depth, require_possible_state
from ocr_rt.perception.slots import Slots
from ocr_rt.perception.spec import require_view
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.check import checked
from ocr_rt.plan.program import Goal, Program
from ocr_rt.policy.action_space import ActionSpace, open_action_space
from ocr_rt.policy.decoding import decode
from ocr_rt.policy.instructions import INSTRUCTIONS, instruction_index
from ocr_rt.policy.lerobot_keys import ObservationReader
from ocr_rt.policy.memory import FirstLooks, Memory
from ocr_rt.policy.stepper import Chunker, Stepper
from ocr_rt.policy.waypoints import Prediction, Waypoint
from ocr_rt.storage.arrays import unpack_array

if TYPE_CHECKING:
    from ocr_rt.perception.cloud import Cloud

log = logging.getLogger("ocr_rt")


@dataclass(frozen=True, eq=False)
class Trace:
    """What a pipeline saw and spent at its latest look, for whoever watches or measures it. The arrays are copies."""

    number: int  # of the calls so far that decided, encoded or looked; `locate` and `points` alone are not counted
    labels: dict[str, np.ndarray]  # by camera
    where: np.ndarray  # (cameras, k, 10)
    policy_inputs: dict[str, np.ndarray]
    stage_seconds: dict[str, float]
    images_described: int


class Pipeline:
    """Calls from several threads take turns. It follows one episode at a time."""

    def __init__(
        self, plan: Plan, backend: str | None = None, exact: bool = False, describes: bool | None = None
    ) -> None:
        """An `exact` pipeline takes no shortcut. The describer is loaded now if it `describes`, which by default is if
        its loop runs it; otherwise at the first `encode`."""
        self.manifest, self._plan, self._exact = plan.manifest, plan, exact
        self.overlaps = not exact  # whether `select_action` plays on while a slow inference runs
        self.backend = open_backend(backend)
        self._looking, self._stepping = threading.RLock(), threading.Lock()
        self._calls = 0
        self._trace: Trace | None = None
        self._load(self.manifest.runs_describer if describes is None else describes)
        self.shortcuts_in_use = str(self.backend.shortcuts if self._describes else self.backend.shortcuts.of_locator())
        log.info("Running on %s (%s): %s", self.backend.name, self.shortcuts_in_use, self.backend.device)

        policy = self.manifest.policy if self.manifest.can_act else None
        self._instructions = unpack_array(plan.files[INSTRUCTIONS]) if INSTRUCTIONS in plan.files else None
        self._cloud = self._new_cloud() if policy and policy.inputs == "points" else None
        self._random = np.random.default_rng(0)
        self._stepper: Stepper | None = None
        self._chunker: Chunker | None = None
        self.reset()

    def select_action(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The next action, float32 (A), in the data's own units and within the demonstrations' range and speed.

        Call it once for each step, at the data's rate, with a dict of LeRobot's keys.
        """
        with self._stepping:
            self._stepper = self._stepper or Stepper(self._predict, self.action_space, self._reader, self.overlaps)
            return self._stepper.select_action(observation)

    def infer(self, observation: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Looks and decides afresh. Its "actions", float32 (T, A), are the next steps, limited likewise."""
        with self._stepping:
            self._chunker = self._chunker or Chunker(self._predict, self.action_space, self._reader)
            return {"actions": self._chunker.infer(observation)}

    def act(self, observation: Observation) -> Prediction[Waypoint]:
        """The poses that the policy predicts, before any limit."""
        self.manifest.require_pose_policy()
        cameras = self.manifest.perception.cameras
        if not isinstance(observation.state, RobotState) or not set(cameras) <= set(observation.frames):
            raise UsageError(f"The policy needs the robot's state, and frames under the names {', '.join(cameras)}.")
        require_possible_state(observation.state)
        return self._predict(observation)

    def locate(self, rgb: np.ndarray, camera: str | None = None) -> np.ndarray:
        """The labels of rgb, uint8 (H, W, 3), and no more: 0 for the background, and i for the i-th object."""
        return self.glance(rgb, camera).labels

    def glance(self, rgb: np.ndarray, camera: str | None = None) -> Slots:
        """The slots as the locator alone gives them: with their `looks`, and with no `vectors`."""
        slots = self._slots("labels", camera, Frame(rgb))
        return replace(slots, vectors=slots.vectors[:, :0])

    def encode(
        self, rgb: np.ndarray, depth: np.ndarray | None = None, time: float | None = None, camera: str | None = None
    ) -> Slots:
        """The slots of rgb, uint8 (H, W, 3). They are the caller's to keep. No locator reads `depth`.

        `time` is when the frame was taken, in seconds; by default, now. It limits how long a vector is reused.
        `camera` is one of the plan's; by default, the first.
        """
        with self._looking:
            self.load_describer()
            self._calls += 1
            return self._slots("slots", camera, Frame(rgb, depth, time))

    def load_describer(self) -> None:
        """Now, if it is not loaded, and not at the first `encode`."""
        with self._looking:
            if not self._describes:
                self._load(describes=True)

    def points(self, frames: Mapping[str, Frame]) -> np.ndarray:
        """The labelled point cloud, float32 (k, 64, 4): x, y, z in the base's frame, and i for the i-th object. Each
        frame needs its depth, lens and pose. A hidden object keeps its points, and one not yet seen has zeros."""
        for frame in frames.values():
            require_possible_depth(frame)
        with self._looking:
            self._cloud = self._cloud or self._new_cloud()
            self._run("labels", frames)
            views = [(frame, self._program.views[name].image.labels.host) for name, frame in frames.items()]
            with self._program.stage("points"):
                return self._cloud.update(views)

    def look(self, frames: Mapping[str, Frame]) -> None:
        """All that the plan's loop sees in these frames, with no robot. `trace` then has it."""
        with self._looking:
            self._run("slots" if self._describes else "labels", frames)
            self._calls += 1

    def trace(self) -> Trace:
        """While another thread is looking, the one that was last given: whoever watches must not wait for it."""
        if not self._looking.acquire(blocking=self._trace is None):
            return cast(Trace, self._trace)
        try:
            program = self._program
            ports = program.policy.inputs if program.policy else {}
            self._trace = Trace(
                number=self._calls,
                labels={name: view.image.labels.host.copy() for name, view in program.views.items()},
                where=program.results["where"].copy(),
                policy_inputs={name: port.host.copy() for name, port in ports.items()},
                stage_seconds=dict(program.stage_seconds),
                images_described=program.described,
            )
            return self._trace
        finally:
            self._looking.release()

    def reset(self) -> None:
        """Call between episodes."""
        with self._stepping:
            if self._stepper:
                self._stepper.close()
            self._stepper = self._chunker = None
        with self._looking:
            for view in self._program.views.values():
                view.reset()
            perception = self.manifest.perception
            self._memory = Memory(len(perception.cameras), len(perception.objects))
            self._first_looks = FirstLooks()
            if self._cloud:
                self._cloud.reset()
            if port := self._program.given.get("noise"):  # one draw for an episode, so that its predictions agree
                self._noise = self._random.standard_normal(port.host.shape)

    @cached_property
    def action_space(self) -> ActionSpace[Any]:
        policy = self.manifest.require_policy()
        return open_action_space(policy.action_space, policy.rate_hz)

    @cached_property
    def _reader(self) -> ObservationReader:
        manifest = self.manifest
        calibrations = manifest.rig.cameras if manifest.rig else ()
        return ObservationReader(manifest.require_policy(), manifest.perception.cameras, calibrations)

    def _load(self, describes: bool) -> None:
        if describes and "describer" not in self._plan.graphs:
            raise PlanError("This plan was stripped of its describer. Use the plan that it was made from.")
        self.backend.adopt_thread()
        self.backend = self.backend.taking(checked(self._plan, self.backend, self._exact, describes))
        self._program, self._describes = Program(self._plan, self.backend, describes), describes

    def _new_cloud(self) -> "Cloud":
        from ocr_rt.perception.cloud import Cloud  # numba takes half a second to import

        return Cloud(len(self.manifest.perception.objects))

    def _predict(self, observation: Observation) -> Prediction[Any]:
        policy = self.manifest.require_policy()
        frames = {name: observation.frames[name] for name in self.manifest.perception.cameras}
        given = {"state": self.action_space.encode_state(observation.state)}
        instruction = instruction_index(policy, observation.instruction)
        if self._instructions is not None:
            given["instruction"] = self._instructions[instruction]
        with self._looking:
            if "noise" in self._program.given:
                given["noise"] = self._noise
            if policy.inputs == "points":
                given["points"] = self.points(frames)
                self._program.run("action", {}, given)
            else:
                self._run_with_memory(frames, given)
            self._calls += 1
            return decode(self._program.results, observation.state, policy, self.action_space)

    def _run_with_memory(self, frames: Mapping[str, Frame], given: dict[str, np.ndarray]) -> None:
        """It keeps what the policy asks to be told of earlier looks."""
        asked, state = self._program.given.keys(), given["state"]
        now = min((frame.time for frame in frames.values() if frame.time is not None), default=monotonic())
        if remembers := "last_seen" in asked:
            given |= self._memory.recall(now, state)
        self._run("action", frames, given | {"first_looks": self._first_looks.kept})
        results = self._program.results
        if remembers:
            self._memory.add(now, results["where"], results["skew"], state)
        if "first_looks" in asked:
            looks = results["vectors"][:, 1:] if self.manifest.runs_describer else results["looks"]
            self._first_looks.add(looks, results["where"])

    def _slots(self, goal: Goal, camera: str | None, frame: Frame) -> Slots:
        camera = camera or self.manifest.perception.cameras[0]
        with self._looking:
            self._run(goal, {camera: frame})
            return self._program.views[camera].slots()

    def _run(self, goal: Goal, frames: Mapping[str, Frame], given: Mapping[str, np.ndarray] | None = None) -> None:
        for camera, frame in frames.items():
            choose("The camera", camera, self.manifest.perception.cameras)
            rgb = frame.rgb
            if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
                found = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
                raise UsageError(f"A frame is a uint8 array (H, W, 3) in RGB order, and {camera!r} gave {found}.")
            require_view(self.manifest.perception, camera, rgb.shape[1], rgb.shape[0], "The frame")
        self._program.run(goal, frames, given)
