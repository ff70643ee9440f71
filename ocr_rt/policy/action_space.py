"""The interface of an action space: what a policy's numbers mean."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic

import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.kinds import Kinds
from ocr_rt.policy.columns import Columns, described
from ocr_rt.policy.guards import Guard
from ocr_rt.policy.spec import ActionSpaceSpec
from ocr_rt.policy.waypoints import Action, Prediction

ACTION_SPACES = Kinds("ocr_rt.policy.action_spaces", "ocr_rt_action_space_")


class Codec(ABC, Generic[Action]):
    """Between the data's own vectors and an action space's states and actions, for one episode."""

    @abstractmethod
    def read_state(self, observation: Mapping[str, Any]) -> Any:
        """From LeRobot's keys. Raises UsageError for a state that is not finite, or is far from the demonstrations."""

    @abstractmethod
    def write_action(self, action: Action, state: Any) -> np.ndarray:
        """float (A)"""


class ActionSpace(ABC, Generic[Action]):
    """The module of each has it under the name `Space`. A network reads S values of a state, and gives P an action."""

    reads_poses: bool  # whether its demonstrations are the tool's poses, or the data's own vectors
    begins_with_position = False  # whether its states and actions begin with x, y and z, as a point cloud needs
    unit: str  # of `error`

    def __init__(self, spec: ActionSpaceSpec, rate_hz: float) -> None:
        self.spec, self.rate_hz = spec, rate_hz

    @abstractmethod
    def encode_state(self, state: Any) -> np.ndarray:
        """(S), for training and for running alike."""

    @abstractmethod
    def encode_actions(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        """What to learn at each step of an episode: the action (T, P), and whether a gripper is told to close (T)."""

    @abstractmethod
    def origin(self) -> np.ndarray:
        """(S, P): from an encoded state to the action that stays there. A chunk is learned relative to that."""

    @abstractmethod
    def error(self, predicted: np.ndarray, demonstrated: np.ndarray) -> float:
        """The mean, over encoded actions (N, P)."""

    @abstractmethod
    def decode(
        self, actions: np.ndarray, closed: Sequence[bool], done: bool, period: float | None
    ) -> Prediction[Action]:
        """From a network's actions (W, P), with the gripper at each."""

    @abstractmethod
    def interpolate(self, points: Sequence[Action], position: float, current: int) -> Action:
        """The action at a fractional index, during the step `current`."""

    @abstractmethod
    def codec(self) -> Codec[Action]: ...

    def guard(self) -> Guard[Action]:
        """The limits on decoded actions, at the data's rate. The ranges of the data's own vectors apply after them."""
        return Guard()

    def state_after(self, action: Action, state: Any) -> Any:
        """Of a robot that follows exactly, as far as the guard and the codec depend on it."""
        return state


def open_action_space(spec: ActionSpaceSpec, rate_hz: float) -> ActionSpace[Any]:
    return ACTION_SPACES.load(spec.kind, "The action space").Space(spec, rate_hz)


def read_vector(observation: Mapping[str, Any], key: str, names: Sequence[str]) -> np.ndarray:
    """A copy, as float64."""
    if key not in observation:
        raise UsageError(f"The observation has no {key!r}. It must be {described(names)}.")
    try:
        vector = np.array(observation[key], dtype=float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{key} is not a vector of numbers. It must be {described(names)}.") from error
    if vector.shape != (len(names),):
        raise UsageError(f"{key} has the shape {vector.shape}, and the plan was trained on {described(names)}.")
    for index in np.flatnonzero(~np.isfinite(vector)).tolist():
        raise UsageError(f"{key} is not finite: {names[index]} is {vector[index]}.")
    return vector
