"""What several test files use."""

import platform
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch

from ocr_rt.control.loop import Loop
from ocr_rt.episodes.video import COLOUR, Video, write_video
from ocr_rt.export.models.describer import find_describer, load_describer
from ocr_rt.geometry import Pose
from ocr_rt.sim.expert import Expert


class FakeClock:
    name = "fake"
    time = 0.0

    def now(self):
        return self.time

    def sleep_until(self, deadline):
        self.time = max(self.time, deadline)


def pose(x, y, z):
    return Pose.from_vector([x, y, z, 1, 0, 0, 0])


def make_video(path, frames, fps=10):
    with write_video(path, fps, COLOUR) as writer:
        for frame in frames:
            writer.add(frame)
    return Video.open(path)


def greys(count, height=48, width=64):
    """Frame i has the grey level 8 i."""
    return [np.full((height, width, 3), 8 * index, np.uint8) for index in range(count)]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def true_labels(world):
    """The simulator's own masks, for scoring: 1 for the rubbish and 2 for the bin."""
    return world.camera.true_labels(["rubbish", "bin"])


def command(*arguments, module="ocr_rt"):
    return [sys.executable, "-m", module, *map(str, arguments)]


def succeeds(*arguments, module="ocr_rt"):
    result = subprocess.run(command(*arguments, module=module), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def build_in_tensorrt(onnx, name):
    """tensorrt-rtx builds engines with no GPU. It cannot run them."""
    if platform.machine() != "x86_64":
        pytest.skip("tensorrt-rtx exists only for x86-64")
    import tensorrt_rtx

    from ocr_rt.engines.tensorrt import build_engine

    return build_engine(tensorrt_rtx, tensorrt_rtx.Logger(tensorrt_rtx.Logger.ERROR), onnx, name)


def film(world, stream, episode):
    """Each frame of a demonstration, with its true labels."""
    world.reset(stream, 0, episode)
    frames = []

    def keep(tick):
        frames.append((tick.observation.frames["front"], true_labels(world)))

    Loop(world.camera, world.robot, world, 10).run(Expert(world), keep, 20)
    return frames


def clip_vectors(rgb, masks):
    """What timm's CLIP gives for the frame and for each mask's pixels, with torch's own preprocessing."""
    images = torch.tensor(np.array([rgb, *(rgb * mask[..., None] for mask in masks)])).permute(0, 3, 1, 2) / 255
    mean, std = torch.tensor([[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]])
    resized = torch.nn.functional.interpolate(images, (224, 224), mode="bilinear")
    with torch.no_grad():
        return _clip()((resized - mean[:, None, None]) / std[:, None, None]).numpy()


@cache
def _clip():
    return load_describer(find_describer("clip-rn50"))
