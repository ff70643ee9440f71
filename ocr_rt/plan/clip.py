"""The frames that a plan carries for its checks: a few bursts of consecutive ones."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePosixPath

import cv2
import numpy as np

from ocr_rt.engines.graphs import Files
from ocr_rt.errors import PlanError
from ocr_rt.observation import Frame

Clip = Sequence[Sequence[Frame]]


def pack_clip(clip: Clip) -> Files:
    """As JPEG: a video codec would smooth the noise between frames, and so flatter their reuse."""
    options = cv2.IMWRITE_JPEG_QUALITY, 92
    return {
        f"clip/{index:02d}/{frame.time:09.4f}.jpg": cv2.imencode(".jpg", frame.rgb[..., ::-1], options)[1].tobytes()
        for index, burst in enumerate(clip)
        for frame in burst
    }


def unpack_clip(files: Files) -> Clip:
    def frame(path: PurePosixPath) -> Frame:
        rgb = cv2.imdecode(np.frombuffer(files[str(path)], np.uint8), cv2.IMREAD_COLOR_RGB)
        return Frame(rgb, time=float(path.stem))

    paths = sorted(PurePosixPath(name) for name in files if name.startswith("clip/"))
    if not paths:
        raise PlanError("The plan holds no frames to check its engines on. Make it again with `ocr-rt teach`.")
    return [list(map(frame, burst)) for _, burst in groupby(paths, lambda path: path.parent)]
