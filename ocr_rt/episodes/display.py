"""A decoded frame as a viewer shows it."""

import threading
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from ocr_rt.errors import SourceError

# By H.273's numbers.
_BT709 = 1
_HDR_TRANSFERS = 16, 18  # PQ and HLG
_WIDE_PRIMARIES = 9, 11, 12  # BT.2020 and P3

_TONE_MAPPING_SINCE = 17  # a version of PyAV

# It takes seconds to make its table, so there is one for all videos.
_tone_mapper, _tone_mapping = VideoReformatter(), threading.Lock()


def needs_tone_mapping(path: Path, codec: Any) -> bool:
    """Once that codec has decoded a frame of the file."""
    needs = codec.color_trc in _HDR_TRANSFERS or codec.color_primaries in _WIDE_PRIMARIES
    if needs and int(av.__version__.partition(".")[0]) < _TONE_MAPPING_SINCE:
        raise SourceError(
            f"{path} has HDR or wide colours, which PyAV {av.__version__} cannot convert. Use an environment with PyAV "
            f"{_TONE_MAPPING_SINCE} or later; LeRobot's has an older one."
        )
    return needs


def as_shown(frame: av.VideoFrame, pixel_aspect: float, tone_mapped: bool) -> np.ndarray:
    """uint8 (H, W, 3): in ordinary colours, with square pixels, and turned or mirrored as the file asks."""
    width = round(frame.width * pixel_aspect)
    if tone_mapped:
        with _tone_mapping:
            shown = _tone_mapper.reformat(
                frame, width, format="rgb24", dst_color_trc=_BT709, dst_color_primaries=_BT709
            )
    else:
        shown = frame.reformat(width, format="rgb24")
    return np.ascontiguousarray(_placed(shown.to_ndarray(), frame))


def _placed(rgb: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """A display matrix takes x and y to a x + c y and b x + d y."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return rgb
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    across, down = a, d
    if abs(b) > abs(a):
        rgb, across, down = rgb.swapaxes(0, 1), c, b
    return rgb[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
