"""What the LeRobot plugin adds to a plan's own `select_action`."""

import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from lerobot_policy_ocr_rt.modeling_ocr_rt import OcrRtPolicy

from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.columns import STATE
from ocr_rt.serving.lerobot import PLAN
from ocr_rt.terminal.program import main_of

from . import SIDE

_CALLS = 1000


def plugin_time(exported: Path) -> None:
    """Print the median milliseconds, for a plan of one square camera. Its frames get the pixels of 640x480."""
    policy = OcrRtPolicy.from_pretrained(exported)
    policy.config.real_time = False
    batch = {key: torch.rand(1, 3, SIDE, SIDE) for key in policy.config.image_features}
    ranges = read_plan(exported / PLAN).manifest.require_policy().action_space.vectors
    assert ranges
    batch[STATE] = torch.tensor([ranges.state_low])
    own, inside, added = Pipeline.select_action, list[float](), []

    def timed(pipeline: Pipeline, observation: dict[str, np.ndarray]) -> np.ndarray:
        began = time.perf_counter()
        action = own(pipeline, observation)
        inside.append(time.perf_counter() - began)
        return action

    with patch.object(Pipeline, "select_action", timed):
        for _ in range(_CALLS):
            began = time.perf_counter()
            policy.select_action(batch)
            added.append(time.perf_counter() - began - inside[-1])
    print(1000 * np.median(added))


if __name__ == "__main__":
    main_of(plugin_time)
