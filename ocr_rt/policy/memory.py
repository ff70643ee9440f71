"""What a policy remembers of an episode. Training and running fill it by the same calls."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from ocr_rt.perception.slots import SKEW, WHERE

LAG = 0.1  # s: how far back a policy looks to see how things are moving
_OLDEST = 0.27  # s; an older look says little of how they are moving now
_ROUNDING = 1e-3  # s

REMEMBERED = "first_seen", "last_seen", "earlier_seen", "earlier_state", "pace"  # a policy's graph may take any


@dataclass(frozen=True, eq=False)
class _Look:
    time: float
    seen: np.ndarray
    state: np.ndarray


class Memory:
    """It holds sightings: a slot's skew and then its where, so that the last value says whether it was seen at all."""

    def __init__(self, cameras: int, objects: int) -> None:
        self._first = self._last = np.zeros((cameras, objects, SKEW + WHERE), np.float32)
        self._looks = deque[_Look]()

    def add(self, time: float, where: np.ndarray, skew: np.ndarray, state: np.ndarray) -> None:
        sighting = np.concatenate([skew, where], axis=-1)
        self._last = np.where(sighting[..., -1:] > 0, sighting, self._last)
        self._first = np.where(self._first[..., -1:] > 0, self._first, sighting)
        if self._looks and time < self._looks[-1].time:  # another clock, or a video that has begun again
            self._looks.clear()
        self._looks.append(_Look(time, self._last, np.array(state, np.float32)))
        while time - self._looks[0].time > _OLDEST:
            self._looks.popleft()

    def recall(self, time: float, state: np.ndarray) -> dict[str, np.ndarray]:
        """For a look that has not been added yet.

        The earlier look is the latest that is at least LAG old. `pace` scales a change since then to one over LAG,
        whatever the rate of looking. It is 0 if there is no such look.
        """
        usable = [look for look in self._looks if LAG - _ROUNDING <= time - look.time <= _OLDEST]
        earlier = usable[-1] if usable else _Look(-np.inf, self._last, np.array(state, np.float32))
        return {
            "first_seen": self._first,
            "last_seen": self._last,
            "earlier_seen": earlier.seen,
            "earlier_state": earlier.state,
            "pace": np.array([LAG / (time - earlier.time)], np.float32),
        }


class FirstLooks:
    """Each object's what when it was first seen, before a hand covered it. It is zero for one not yet seen."""

    def __init__(self) -> None:
        self.kept = np.zeros((1, 1, 1), np.float32)  # (V, k, D), after the first look

    def add(self, looks: np.ndarray, where: np.ndarray) -> None:
        self.kept = np.where(self.kept.any(axis=-1, keepdims=True), self.kept, looks * where[..., -1:])
