"""A stopwatch that also counts every thread's work."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


class Stopwatch:
    def __init__(self) -> None:
        self._laps: list[tuple[float, float]] = []

    @contextmanager
    def lap(self) -> Iterator[None]:
        wall, work = time.perf_counter(), time.process_time()
        yield
        self._laps.append((time.perf_counter() - wall, time.process_time() - work))

    def summary(self) -> dict[str, float]:
        wall, work = 1000 * np.array(self._laps).T
        figures = {"mean ms": wall.mean(), "median ms": np.median(wall), "p99 ms": np.percentile(wall, 99)}
        return {
            "frames": len(wall),
            **{name: float(each) for name, each in figures.items()},
            "CPU ms": float(work.mean()),
        }
