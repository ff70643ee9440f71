"""What several test files use."""

import subprocess
import sys

import numpy as np

from ocr_rt.episodes.video import COLOUR, Video, write_video
from ocr_rt.geometry import Pose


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
    renderer = world.camera._renderer
    renderer.enable_segmentation_rendering()
    renderer.update_scene(world.data, world.camera.name)
    geoms = renderer.render()[..., 0]
    renderer.disable_segmentation_rendering()
    bodies = np.where(geoms >= 0, world.model.geom_bodyid[geoms], 0)
    return (bodies == world.model.body("rubbish").id) + 2 * (bodies == world.model.body("bin").id)


def command(*arguments, module="ocr_rt"):
    return [sys.executable, "-m", module, *map(str, arguments)]


def succeeds(*arguments, module="ocr_rt"):
    result = subprocess.run(command(*arguments, module=module), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result
