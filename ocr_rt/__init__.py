"""A real-time runtime for object-centric robot policies."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ocr_rt.pipeline import Pipeline

__all__ = ["load"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read once, when huggingface_hub is imported


def load(plan: str | os.PathLike[str], backend: str | None = None, exact: bool = False) -> Pipeline:
    """Opens a plan on `backend`, or on the fastest one here, and logs which. `exact` takes no shortcut."""
    from pathlib import Path

    from ocr_rt.pipeline import Pipeline
    from ocr_rt.plan.archive import read_plan

    return Pipeline(read_plan(Path(plan)), backend, exact)
