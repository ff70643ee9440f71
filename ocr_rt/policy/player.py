"""An executor and a guard together: from predictions to commands."""

from typing import Any

from ocr_rt.policy.executors import ChunkExecutor, Executor, Interpolate, executor_for
from ocr_rt.policy.guards import Guard
from ocr_rt.policy.waypoints import Prediction


class Player:
    """Serves one episode. With no `executor`, the first prediction picks the usual one for its kind."""

    def __init__(
        self,
        guard: Guard[Any],
        period: float,
        executor: Executor[Any] | None = None,
        interpolate: Interpolate[Any] | None = None,
    ) -> None:
        self._guard, self._period, self._executor, self._interpolate = guard, period, executor, interpolate
        self._predicted: tuple[Any, ...] = ()

    @property
    def done(self) -> bool:
        return self._executor is not None and self._executor.done

    def wants_prediction(self, now: float) -> bool:
        return self._executor is None or self._executor.wants_prediction(now)

    def can_go_on(self, now: float) -> bool:
        return self._executor is not None and self._executor.can_go_on(now)

    def accept(self, prediction: Prediction[Any], observed_at: float, now: float) -> None:
        admitted = self._guard.admit(prediction)
        self._executor = self._executor or executor_for(prediction, self._period, self._interpolate)
        self._executor.accept(admitted, observed_at, now)
        self._predicted = prediction.points

    def next_command(self, state: Any, now: float) -> tuple[Any, Any]:
        """The executor's target, and what the limits make of it. Raises SafetyStop."""
        assert self._executor is not None, "it has had no prediction"
        target = self._executor.next_action(state, now)
        if self._executor.first_ahead is not None:
            self._guard.require_near(self._predicted[self._executor.first_ahead :])
        return target, self._guard.limit(target, state)

    def resume(self) -> None:
        """After a hold."""
        self._guard.resume()
        if self._executor:
            self._executor.resume()


def passing_through(period: float) -> Player:
    """For a policy that gives one action at each tick, and has limited it itself."""
    return Player(Guard(), period, ChunkExecutor(period, lambda points, position, current: points[0]))
