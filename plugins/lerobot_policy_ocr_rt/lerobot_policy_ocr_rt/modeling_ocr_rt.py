"""LeRobot's batches, through a plan's `select_action`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import cv2
import numpy as np
import torch
from lerobot.policies.pretrained import PreTrainedPolicy

import ocr_rt
from ocr_rt.control.clock import Pace, WallClock
from ocr_rt.pipeline import Pipeline
from ocr_rt.policy.columns import STATE, TASK
from ocr_rt.serving.lerobot import PLAN

from .configuration_ocr_rt import OcrRtConfig, refuse_training

Batch = dict[str, Any]


class OcrRtPolicy(PreTrainedPolicy):
    config_class, name = OcrRtConfig, "ocr_rt"

    def __init__(self, config: OcrRtConfig, **_: object) -> None:
        super().__init__(config)
        if config.pretrained_path is None:
            refuse_training()
        torch.set_num_threads(1)  # it only converts frames here, and its other threads would spin on the plan's cores
        self._plan = Path(config.pretrained_path) / PLAN
        self._pipelines = [ocr_rt.load(self._plan)]  # each row of a batch is an episode of its own
        self._pace = Pace(WallClock(), self._pipelines[0].action_space.rate_hz)

    @classmethod
    def from_pretrained(
        cls, pretrained_name_or_path: str | Path, *, config: OcrRtConfig | None = None, **_: object
    ) -> "OcrRtPolicy":
        config = config or OcrRtConfig.from_pretrained(pretrained_name_or_path)
        config.pretrained_path = Path(pretrained_name_or_path)
        return cls(config).eval()

    def reset(self) -> None:
        for pipeline in self._pipelines:
            pipeline.reset()

    def select_action(self, batch: Batch, **_: object) -> torch.Tensor:
        if self.config.real_time:
            self._pace.wait()
        return torch.from_numpy(np.stack([pipeline.select_action(row) for pipeline, row in self._rows(batch)]))

    def predict_action_chunk(self, batch: Batch, **_: object) -> torch.Tensor:
        return torch.from_numpy(np.stack([pipeline.infer(row)["actions"] for pipeline, row in self._rows(batch)]))

    def forward(self, batch: Batch) -> NoReturn:
        refuse_training()

    def get_optim_params(self) -> NoReturn:
        refuse_training()

    def _rows(self, batch: Batch) -> Iterator[tuple[Pipeline, dict[str, Any]]]:
        images = [key for key in self.config.image_features if key in batch]
        task = batch.get(TASK, "")
        for index, state in enumerate(batch[STATE]):
            if index == len(self._pipelines):
                self._pipelines.append(ocr_rt.load(self._plan))
            row: Batch = {key: _as_rgb(batch[key][index]) for key in images}
            row |= {STATE: state.numpy(force=True), TASK: task if isinstance(task, str) else task[index]}
            yield self._pipelines[index], row


def _as_rgb(image: torch.Tensor) -> np.ndarray:
    """uint8 (H, W, 3), from LeRobot's (3, H, W) of 0 to 1."""
    return cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in image.numpy(force=True)])
