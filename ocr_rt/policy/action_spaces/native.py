"""The data set's own action vector, of any length and in its own units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ocr_rt.errors import FarFromDemonstrations, PlanError
from ocr_rt.policy.action_space import ActionSpace, Codec, read_vector
from ocr_rt.policy.angles import unwrapped
from ocr_rt.policy.columns import ACTION, STATE, Columns
from ocr_rt.policy.spec import VectorRanges
from ocr_rt.policy.waypoints import Prediction


class Space(ActionSpace[np.ndarray]):
    """It has no gripper of its own, which is a value like any other, and it never declares the task done."""

    reads_poses = False
    unit = "in the data's units"

    def encode_state(self, state: np.ndarray) -> np.ndarray:
        return state

    def encode_actions(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        return columns[ACTION], np.zeros(len(columns[ACTION]))

    def origin(self) -> np.ndarray:
        ranges = self._ranges
        origin = np.zeros((len(ranges.state_low), len(ranges.targets)))
        for action_index, state_index in enumerate(ranges.targets):
            if state_index is not None:
                origin[state_index, action_index] = 1
        return origin

    def error(self, predicted: np.ndarray, demonstrated: np.ndarray) -> float:
        return float(np.abs(predicted - demonstrated).mean())

    def decode(
        self, actions: np.ndarray, closed: Sequence[bool], done: bool, period: float | None
    ) -> Prediction[np.ndarray]:
        return Prediction(tuple(actions.astype(float)), done=False, period=period)

    def interpolate(self, points: Sequence[np.ndarray], position: float, current: int) -> np.ndarray:
        before, after = points[int(position)], points[min(int(position) + 1, len(points) - 1)]
        return before + position % 1 * (after - before)

    def codec(self) -> Codec[np.ndarray]:
        return _Unchanged(self._ranges, self.spec.names.state if self.spec.names else ())

    @property
    def _ranges(self) -> VectorRanges:
        if self.spec.vectors is None:
            raise PlanError(
                "The plan does not hold the ranges of its demonstrations, so its actions cannot be limited. "
                "Run `ocr-rt train DEMOS --engine PLAN` again."
            )
        return self.spec.vectors


class _Unchanged(Codec[np.ndarray]):
    def __init__(self, ranges: VectorRanges, names: Sequence[str]) -> None:
        self._names, self._low, self._high = names, np.array(ranges.state_low), np.array(ranges.state_high)
        self._wraps = ranges.state_wraps
        # A joint that hardly moved may well start elsewhere, so the widest range counts for every value.
        widths = self._high - self._low
        self._slack = widths + widths.max() / 2

    def read_state(self, observation: Mapping[str, Any]) -> np.ndarray:
        state = unwrapped(read_vector(observation, STATE, self._names), self._wraps)
        is_far = (state < self._low - self._slack) | (state > self._high + self._slack)
        for index in np.flatnonzero(is_far).tolist():
            raise FarFromDemonstrations(
                f"{STATE} is far outside the demonstrations: {self._names[index]} is {state[index]:g}, and ran from "
                f"{self._low[index]:g} to {self._high[index]:g} in them. Is it in another unit, or of another robot?"
            )
        return state

    def write_action(self, action: np.ndarray, state: np.ndarray) -> np.ndarray:
        return action
