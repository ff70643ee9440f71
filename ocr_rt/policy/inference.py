"""Asking a policy without holding up the chunk that is being played."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Prediction

Policy = Callable[[Observation], Prediction[Any] | None]  # None from one that only looks, or that waits

_PATIENCE = 0.5  # of a period, for which a tick waits for the policy though it could go on without


@dataclass(frozen=True)
class Inferred:
    prediction: Prediction[Any] | None
    observed_at: float  # on the loop's clock
    began: float  # on the performance counter


class Inference:
    """While there are actions left to play, the policy runs on another thread, and a slow answer joins a later tick.

    It is waited for until that tick is due in real time. So a quick policy is never late, and a caller that runs
    faster than real time sees a slow one no later than a robot would.
    """

    def __init__(self, policy: Policy, period: float, overlaps: bool) -> None:
        self._policy, self._period, self._overlaps = policy, period, overlaps
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="inference")
        self._pending: Future[Inferred] | None = None
        self._deadline = 0.0

    @property
    def is_busy(self) -> bool:
        return self._pending is not None

    def poll(self, observation: Observation, observed_at: float, can_go_on: bool) -> Inferred | None:
        """Call once a tick. The observation is used only if no earlier one is being worked on."""
        if self._pending is None:
            if not (self._overlaps and can_go_on):
                return self._infer(observation, observed_at)
            self._pending = self._worker.submit(self._infer, observation, observed_at)
            self._deadline = time.monotonic() + _PATIENCE * self._period
        else:
            self._deadline += self._period
        timeout = max(0.0, self._deadline - time.monotonic()) if can_go_on else None
        if not wait([self._pending], timeout).done:
            return None
        finished, self._pending = self._pending, None
        return finished.result()

    def discard(self) -> None:
        """Waits for the policy to finish, and forgets its answer."""
        pending, self._pending = self._pending, None
        if pending:
            wait([pending])

    def _infer(self, observation: Observation, observed_at: float) -> Inferred:
        began = time.perf_counter()
        return Inferred(self._policy(observation), observed_at, began)
