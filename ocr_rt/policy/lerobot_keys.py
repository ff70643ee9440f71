"""Reading an observation that is a dict with LeRobot's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, placed
from ocr_rt.policy.action_space import Codec, read_vector
from ocr_rt.policy.columns import IMAGES, POSE_NAMES, STATE, TASK
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.rig import CameraSpec, Intrinsics

DEPTH, LENS, CAMERA_POSE = "observation.depth.", "observation.intrinsics.", "observation.base_from_camera."
_LENS_NAMES = "fx", "fy", "cx", "cy"


class ObservationReader:
    def __init__(self, policy: PolicySpec, cameras: Sequence[str], calibrations: Sequence[CameraSpec]) -> None:
        """A point cloud's camera that has none of the `calibrations` must bring its lens and its pose."""
        self._policy, self._cameras = policy, cameras
        self._calibrations = {each.name: each for each in calibrations if each.intrinsics and each.mount_from_camera}
        self.keys = [*(IMAGES + camera for camera in cameras), STATE]
        if policy.inputs == "points":
            for camera in cameras:
                self.keys.append(DEPTH + camera)
                if camera not in self._calibrations:
                    self.keys += [LENS + camera, CAMERA_POSE + camera]
        if len(policy.instructions) > 1:
            self.keys.append(TASK)

    def read(self, given: Mapping[str, Any], codec: Codec[Any], time: float) -> Observation:
        """Other keys are ignored, and so is the task, where the plan has only one."""
        needed = ", ".join(self.keys)
        if not isinstance(given, Mapping):
            raise UsageError(f"An observation is a dict with the keys {needed}, and this is a {type(given).__name__}.")
        if missing := [key for key in self.keys if key not in given]:
            known = f" Its tasks: {'; '.join(self._policy.instructions)}." if TASK in missing else ""
            raise UsageError(
                f"The observation has no {missing[0]!r}. The plan needs {needed}; and this has "
                f"{', '.join(map(str, given)) or 'nothing'}.{known}"
            )
        state = codec.read_state(given)
        frames = {camera: self._frame(given, camera, state, time) for camera in self._cameras}
        return Observation(frames, state, str(given[TASK]) if TASK in self.keys else "")

    def _frame(self, given: Mapping[str, Any], camera: str, state: Any, time: float) -> Frame:
        frame = Frame(_array(given, IMAGES + camera), time=time)
        if self._policy.inputs != "points":
            return frame
        frame = replace(frame, depth=_array(given, DEPTH + camera))
        if camera in self._calibrations:
            frame = placed(frame, self._calibrations[camera], state)
        if LENS + camera in given:
            fx, fy, cx, cy = read_vector(given, LENS + camera, _LENS_NAMES)
            if min(fx, fy) <= 0:
                raise UsageError(f"{LENS + camera} must be {', '.join(_LENS_NAMES)}, with focal lengths above 0.")
            frame = replace(frame, lens=Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy))
        if CAMERA_POSE + camera in given:
            pose = read_vector(given, CAMERA_POSE + camera, POSE_NAMES.state[:7])
            frame = replace(frame, base_from_camera=Pose.from_vector(pose))
        return frame


def _array(given: Mapping[str, Any], key: str) -> np.ndarray:
    try:
        return np.asarray(given[key])
    except ValueError as error:
        raise UsageError(f"{key} is not an array: {error}") from error
