"""A policy's inputs by name, computed the same way for training and running."""

from collections.abc import Callable

import numpy as np

from ocr_rt.geometry import to_axes
from ocr_rt.observation import RobotState
from ocr_rt.perception.slots import Slots


def _where(slots: Slots, state: RobotState) -> np.ndarray:
    """(k, 8): centroid, box and root of the area, in units of the frame's size, then visibility."""
    size = np.array(slots.labels.shape[::-1])
    extent = np.sqrt(slots.areas / size.prod())
    return np.column_stack([slots.centroids / size, slots.boxes / np.tile(size, 2), extent, slots.visible])


def _state(slots: Slots, state: RobotState) -> np.ndarray:
    """(11): the tool's position and two axes, the gripper's width, and whether it was told to close."""
    return np.append(to_axes(state.base_from_tool), [state.gripper_width, state.gripper_closed])


INPUTS: dict[str, Callable[[Slots, RobotState], np.ndarray]] = {
    "scene": lambda slots, state: slots.scene,
    "what": lambda slots, state: slots.what,
    "where": _where,
    "state": _state,
}
