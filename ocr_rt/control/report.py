"""A run's report: its score, its summary in words, and its file."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ocr_rt.errors import UsageError
from ocr_rt.storage.files import require_unprotected, write_bytes

_ALWAYS_REPORTED = {"backend", "shortcuts", "locator", "missed_deadlines", "latency_ms", "stages_ms"}
_MAX_REPORT_BYTES = 1 << 24
_Z = 1.959964  # standard deviations that hold 95%


def score(outcomes: Sequence[bool | None]) -> dict[str, Any]:
    """There is no count of successes unless every episode was judged."""
    successes = None if None in outcomes else sum(map(bool, outcomes))
    interval = wilson_interval(successes, len(outcomes)) if outcomes and successes is not None else None
    return {"episodes": len(outcomes), "successes": successes, "success_interval": interval}


def wilson_interval(successes: int, episodes: int) -> list[float]:
    """The 95% interval of the success rate. SciPy's would add half a second of imports to every run."""
    middle = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (episodes - successes) / episodes + _Z**2 / 4)
    return [round(abs(end) / (episodes + _Z**2), 4) for end in (middle - spread, middle + spread)]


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
    if interval := report.get("success_interval"):
        count = "{successes} of {episodes} episodes succeeded".format(**report)
        lines.append(f"{count}; the 95% interval is {interval[0]:.0%} to {interval[1]:.0%}.")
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
