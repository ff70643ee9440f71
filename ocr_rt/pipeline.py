"""A plan at work: from pixels to slots, and from an observation to waypoints."""

import logging
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ocr_rt.engines.select import open_backend
from ocr_rt.errors import PlanError, UsageError, choose
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, require_possible_depth, require_possible_state
from ocr_rt.perception.slots import Slots
from ocr_rt.perception.spec import require_view
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.check import checked
from ocr_rt.plan.manifest import Manifest
from ocr_rt.plan.program import Goal, Program
from ocr_rt.policy.answers import waypoints
from ocr_rt.policy.inputs import INSTRUCTIONS, instruction_index, state_input
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.policy.waypoints import Waypoints
from ocr_rt.rig import Rig
from ocr_rt.storage.arrays import unpack_array

if TYPE_CHECKING:
    from ocr_rt.perception.cloud import Cloud

log = logging.getLogger("ocr_rt")


def require_policy(manifest: Manifest) -> tuple[PolicySpec, Rig]:
    remedy = "Run `ocr-rt train DEMOS --engine PLAN`."
    if manifest.policy is None:
        raise PlanError(f"The plan has no policy yet, so it cannot move an arm. {remedy}")
    if manifest.policy_is_stale or manifest.rig is None:
        raise PlanError(f"The plan was taught again after its policy was trained, so it will not move an arm. {remedy}")
    if undeclared := ", ".join(manifest.policy.undeclared):
        raise PlanError(
            f"The plan was trained on data whose {undeclared} were not declared, so it will not move an arm. "
            "Train it again, with --declare KEY=VALUE for each."
        )
    return manifest.policy, manifest.rig


class Pipeline:
    """Calls from several threads take turns. On a GPU, use one only from the thread that made it."""

    def __init__(self, plan: Plan, backend: str | None = None, exact: bool = False) -> None:
        """An `exact` pipeline takes no shortcut."""
        self._turn = threading.RLock()
        self.manifest, self.backend = plan.manifest, open_backend(backend)
        self.backend = self.backend.taking(checked(plan, self.backend, exact))
        log.info("Running on %s (%s): %s", self.backend.name, self.backend.shortcuts, self.backend.device)
        self.program = Program(plan, self.backend)
        self._noise = np.random.default_rng(0)
        self.reset()
        self._instructions = unpack_array(plan.files[INSTRUCTIONS]) if INSTRUCTIONS in plan.files else None

    def locate(self, rgb: np.ndarray, camera: str | None = None) -> np.ndarray:
        """The labels of rgb, uint8 (H, W, 3), and no more: 0 for the background, and i for the i-th object."""
        return self._look("labels", camera, Frame(rgb)).labels

    def encode(
        self, rgb: np.ndarray, depth: np.ndarray | None = None, time: float | None = None, camera: str | None = None
    ) -> Slots:
        """The slots of rgb, uint8 (H, W, 3). They are the caller's to keep. No locator reads `depth`.

        `time` is when the frame was taken, in seconds; by default, now. It limits how long a vector is reused.
        `camera` is one of the plan's; by default, the first.
        """
        return self._look("slots", camera, Frame(rgb, depth, time))

    def act(self, observation: Observation) -> Waypoints:
        """The policy's answer, before any safety check."""
        policy, rig = require_policy(self.manifest)
        cameras, state = self.manifest.perception.cameras, observation.state
        if state is None or not set(cameras) <= set(observation.frames):
            raise UsageError(f"The policy needs the robot's state, and frames under the names {', '.join(cameras)}.")
        require_possible_state(state)
        frames = {name: self._valid(observation.frames[name]) for name in cameras}
        given, said = {"state": state_input(state, policy.actions)}, instruction_index(policy, observation.instruction)
        if self._instructions is not None:
            given["instruction"] = self._instructions[said]
        if "noise" in self.program.given:
            given["noise"] = self._episodes_noise
        with self._turn:
            if policy.inputs == "points":
                given["points"], frames = self.points(frames), {}
            self.program.run("action", frames, given)
            return waypoints(self.program.results, state, policy, Pose.from_vector(rig.flange_from_tool))

    def points(self, frames: Mapping[str, Frame]) -> np.ndarray:
        """The labelled point cloud, float32 (k, 64, 4): x, y, z in the base's frame, and i for the i-th object. Each
        frame needs its depth, lens and pose. A hidden object keeps its points, and one not yet seen has zeros."""
        names = [choose("The camera", name, self.program.views) for name in frames]
        for frame in frames.values():
            require_possible_depth(frame)
        with self._turn:
            cloud = self._cloud
            self.program.run("labels", {name: self._valid(frames[name]) for name in names})
            with self.program.stage("points"):
                return cloud.update([(frames[name], self.program.views[name].image.labels.host) for name in names])

    def look(self, frames: Mapping[str, Frame]) -> None:
        """Makes the slots of several cameras at once, and leaves them in the program's views."""
        with self._turn:
            self.program.run("slots", {name: self._valid(frame) for name, frame in frames.items()})

    def reset(self) -> None:
        """Call between episodes."""
        with self._turn:
            for view in self.program.views.values():
                view.reset()
            if "_cloud" in vars(self) or (self.manifest.policy and self.manifest.policy.inputs == "points"):
                self._cloud.reset()
            if port := self.program.given.get("noise"):  # one draw for an episode, so that its answers agree
                self._episodes_noise = self._noise.standard_normal(port.host.shape)

    @cached_property
    def _cloud(self) -> "Cloud":
        from ocr_rt.perception.cloud import Cloud  # numba takes half a second to import

        return Cloud(len(self.manifest.perception.objects))

    def _look(self, goal: Goal, camera: str | None, frame: Frame) -> Slots:
        cameras = self.manifest.perception.cameras
        name = choose("The camera", camera or cameras[0], cameras)
        with self._turn:
            self.program.run(goal, {name: self._valid(frame)})
            return self.program.views[name].slots()

    def _valid(self, frame: Frame) -> Frame:
        rgb = frame.rgb
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
            given = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise UsageError(f"A frame is a uint8 array (H, W, 3) in RGB order, not {given}.")
        require_view(self.manifest.perception, rgb.shape[1], rgb.shape[0], "The frame")
        return frame
