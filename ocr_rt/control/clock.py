"""Time, and the fixed rate that the loop keeps on it."""

import math
import time
from typing import Protocol


class Clock(Protocol):
    name: str

    def now(self) -> float:
        """Seconds; monotonic."""

    def sleep_until(self, deadline: float) -> None: ...


class WallClock:
    name = "wall"

    def now(self) -> float:
        return time.monotonic()

    def sleep_until(self, deadline: float) -> None:
        time.sleep(max(0.0, deadline - self.now()))


class Metronome:
    """Ticks at start + n / rate, so that delays never add up."""

    def __init__(self, clock: Clock, rate_hz: float) -> None:
        self._clock, self.period = clock, 1 / rate_hz
        self._start, self._tick = clock.now(), 0

    @property
    def elapsed(self) -> float:
        """The time of the current tick."""
        return self._tick * self.period

    def wait(self) -> int:
        """Sleeps until the next tick that is still ahead. Returns how many were dropped on the way."""
        due = self._tick + 1
        self._tick = max(due, math.ceil((self._clock.now() - self._start) / self.period))
        self._clock.sleep_until(self._start + self.elapsed)
        return self._tick - due


class Pace:
    """Slows a loop that is not ours to a rate. One that keeps that rate, give or take a period, is never held up."""

    def __init__(self, clock: Clock, rate_hz: float) -> None:
        self._clock, self._period, self._due = clock, 1 / rate_hz, -math.inf

    def wait(self) -> None:
        now = self._clock.now()
        if now < self._due:
            self._clock.sleep_until(self._due)
        self._due = max(self._due + self._period, now)
