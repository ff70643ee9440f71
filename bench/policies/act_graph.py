"""Writes LeRobot's ACT for one 640x480 camera as an ONNX graph. Its weights are untrained, which changes no time."""

from pathlib import Path

import torch

from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.program import main_of

from .pixel_networks import Act

_JOINTS, _CHUNK = 6, 100  # an SO-101's, and LeRobot's default


def write_act(output: Path) -> None:
    """Run it where LeRobot is installed."""
    inputs = {"images": torch.randn(1, 3, 480, 640), "states": torch.randn(1, _JOINTS)}
    model = Act(inputs["images"].shape[1:], _JOINTS, torch.Size([_CHUNK, _JOINTS]))
    write_bytes(output, to_onnx(model, inputs, ["actions"]))


if __name__ == "__main__":
    main_of(write_act)
