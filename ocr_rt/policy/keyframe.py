"""A policy that predicts the keyframes up to the gripper's next change."""

import numpy as np

from ocr_rt.engines.backend import Backend
from ocr_rt.errors import SafetyStop
from ocr_rt.geometry import from_axes
from ocr_rt.observation import RobotState
from ocr_rt.perception.slots import Slots
from ocr_rt.plan import Files
from ocr_rt.policy.inputs import INPUTS
from ocr_rt.policy.waypoints import Waypoint, Waypoints


class KeyframePolicy:
    """The graph's input names declare what it needs. It gives poses (1, W, 9), and the logits (1, 2) that the
    gripper is closed after the last pose and that the task is then done."""

    def __init__(self, files: Files, backend: Backend) -> None:
        self._engine = backend.load(files, "policy")

    def __call__(self, slots: Slots, state: RobotState) -> Waypoints:
        engine = self._engine
        for name, buffer in engine.inputs.items():
            buffer.upload(INPUTS[name](slots, state))
        engine.run()
        *vias, last = map(from_axes, engine.outputs["poses"].download()[0])
        closed, done = flags = engine.outputs["flags"].download()[0]
        if not np.isfinite(flags).all():  # as a comparison, NaN would read as "open the gripper"
            raise SafetyStop("The policy's gripper command is not finite. The arm was stopped.")
        points = *(Waypoint(pose, state.gripper_closed) for pose in vias), Waypoint(last, bool(closed > 0))
        return Waypoints(points, bool(done > 0))
