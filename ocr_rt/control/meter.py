"""Rate and latency: live, and as a report."""

import json
import time
from array import array
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.pipeline import Pipeline
from ocr_rt.storage.files import require_unprotected, write_bytes

_RECENT = 20  # frames
_ALWAYS_REPORTED = {"backend", "shortcuts", "locator", "missed_deadlines", "latency_ms", "stages_ms"}
_MAX_REPORT_BYTES = 1 << 24


class Meter:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._latencies, self._ages = array("f"), array("f")
        self._stages: defaultdict[str, array[float]] = defaultdict(lambda: array("f"))
        self._images = 0
        self._began = time.monotonic()

    def add(self, latency: float, age: float | None = None) -> None:
        """Call after each frame, with its seconds from pixels to action, and from a real exposure to action."""
        self._ages.extend([] if age is None else [1000 * age])
        self._latencies.append(1000 * latency)
        self._images += sum(view.describer.described for view in self._pipeline.program.views.values())
        for stage, seconds in self._pipeline.program.stage_seconds.items():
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
            "shortcuts": str(pipeline.backend.shortcuts),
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


def summarise(report: dict[str, Any]) -> str:
    lines = ["{frames} frames on {backend} ({shortcuts}), with {locator} and {what}.".format(**report)]
    if report["frames"]:
        lines.append(
            "Latency: median {p50:.1f} ms, p99 {p99:.1f} ms, worst {max:.1f} ms.".format(**report["latency_ms"])
        )
        lines.append(
            "By stage: " + ", ".join(f"{stage} {ms:.2f} ms" for stage, ms in report["stages_ms"].items()) + "."
        )
    if "age_ms" in report:
        lines.append("From exposure to command: median {p50:.0f} ms, worst {max:.0f} ms.".format(**report["age_ms"]))
    if report.get("dropped"):
        lines.append("{dropped} stale frames or late actions were dropped.".format(**report))
    if report["rate_hz"]:
        lines.append("{missed_deadlines} deadlines missed at {rate_hz:g} Hz, on the {clock} clock.".format(**report))
    if report.get("successes") is not None:
        lines.append("{successes} of {episodes} episodes succeeded.".format(**report))
    return "\n".join(lines)


def check_report_path(path: Path) -> None:
    """Before the work. A report may replace an earlier report, and nothing else."""
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"--report {path} must name a file in a folder that exists.")
    if path.exists() and path.stat().st_size and not _is_report(path):
        raise UsageError(f"--report would replace {path}, which is not a report of ocr-rt's. Choose another name.")
    require_unprotected(path)


def _is_report(path: Path) -> bool:
    with suppress(ValueError, RecursionError), path.open("rb") as file:
        content = json.loads(file.read(_MAX_REPORT_BYTES))
        return isinstance(content, dict) and content.keys() >= _ALWAYS_REPORTED
    return False


def write_report(path: Path, report: dict[str, Any]) -> None:
    write_bytes(path, json.dumps(report, indent=2).encode())
