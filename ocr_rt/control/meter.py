"""Rate and latency: live, and for a report."""

import time
from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ocr_rt.pipeline import Pipeline, Trace

_RECENT = 20  # frames


class Meter:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._latencies, self._ages = array("f"), array("f")
        self._stages: defaultdict[str, array[float]] = defaultdict(lambda: array("f"))
        self._images, self._last_look = 0, 0
        self._began = time.monotonic()

    def add(self, trace: Trace, latency: float, age: float | None = None) -> None:
        """Call after each frame, with its seconds from pixels to action, and from a real exposure to action. A frame
        that the pipeline did not look at is not counted."""
        if trace.number == self._last_look:
            return
        self._last_look = trace.number
        self._latencies.append(1000 * latency)
        if age is not None:
            self._ages.append(1000 * age)
        self._images += trace.images_described
        for stage, seconds in trace.stage_seconds.items():
            self._stages[stage].append(1000 * seconds)

    def status(self) -> str:
        frames, recent = len(self._latencies), self._latencies[-_RECENT:]
        rate = frames / (time.monotonic() - self._began)
        return f"{frames} frames, {rate:.1f} a second, latency {np.median(recent) if recent else 0:.1f} ms"

    def report(self, clock: str, rate_hz: float | None, missed_deadlines: int) -> dict[str, Any]:
        pipeline, latencies = self._pipeline, self._latencies
        return {
            "backend": pipeline.backend.name,
            "precision": pipeline.backend.shortcuts.precision("describer"),
            "shortcuts": pipeline.shortcuts_in_use,
            "what": pipeline.manifest.perception.what,
            "locator": pipeline.manifest.perception.locator,
            "clock": clock,
            "rate_hz": rate_hz,
            "frames": len(latencies),
            "missed_deadlines": missed_deadlines,
            "images_described": self._images,
            "latency_ms": _quantiles(latencies),
            **({"age_ms": _quantiles(self._ages)} if self._ages else {}),
            "mean_ms": round(float(np.mean(latencies)), 3) if latencies else None,
            "stages_ms": {stage: round(float(np.median(times)), 3) for stage, times in self._stages.items()},
        }


def _quantiles(values: Sequence[float]) -> dict[str, float | None]:
    figures = np.percentile(values, [50, 99, 100]).round(3).tolist() if values else [None] * 3
    return dict(zip(("p50", "p99", "max"), figures, strict=True))
