"""Depth in a LeRobot data set: which features hold it, and what their values mean."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ocr_rt.episodes.footage import Depth
from ocr_rt.episodes.pictures import Load, decode_values
from ocr_rt.episodes.video import Video

Feature = Mapping[str, Any]

_CODED, _CODES = "gray12le", 4095
_DEFAULTS = {"depth_min": 0.01, "depth_max": 10.0, "shift": 3.5, "use_log": True}  # LeRobot's, in metres


def is_depth(key: str, feature: Feature) -> bool:
    info, has_one_channel = _info(feature), 3 not in feature.get("shape", [3])
    return bool(info.get("is_depth_map") or info.get("video.is_depth_map") or (has_one_channel and "depth" in key))


def camera_of(key: str, feature: Feature, cameras: Sequence[str]) -> str | None:
    """The key of the colour frames that it goes with. None if that is not known, or if its values are not metres."""
    if feature["dtype"] == "video" and _info(feature).get("video.pix_fmt", _CODED) != _CODED:
        return None
    matching = [camera for camera in cameras if len(cameras) == 1 or _words(camera) == _words(key)]
    return matching[0] if len(matching) == 1 else None


def in_video(video: Video, feature: Feature) -> Depth:
    settings = tuple(_info(feature).get(f"video.{name}", default) for name, default in _DEFAULTS.items())
    return Depth(video.path, (video.part, settings), partial(_dequantised, video, *settings))


def in_pictures(table: Path, index: int, load: Load, feature: Feature) -> Depth:
    unit = _info(feature).get("depth_unit")
    return Depth(table, (index, unit), partial(_from_pictures, load, unit))


def in_recording(path: Path, scale: float) -> Depth:
    return Depth(path, scale, partial(_scaled, path, scale))


def _info(feature: Feature) -> dict[str, Any]:
    return (feature.get("video_info") or {}) | (feature.get("info") or {})


def _words(key: str) -> set[str]:
    return set(key.replace("_", ".").split(".")) - {"observation", "images", "image", "rgb", "color", "depth"}


def _dequantised(
    video: Video, nearest: float, furthest: float, shift: float, is_logarithmic: bool, numbers: Iterable[int]
) -> Iterator[np.ndarray]:
    """The lowest and the highest code stand for whatever lay outside the range, and so for no reading."""
    if is_logarithmic:
        metres = np.geomspace(nearest + shift, furthest + shift, _CODES + 1, dtype=np.float32) - np.float32(shift)
    else:
        metres = np.linspace(nearest, furthest, _CODES + 1, dtype=np.float32)
    metres[[0, -1]] = 0
    return (metres.take(codes, mode="clip") for codes in video.values_at(numbers))


def _from_pictures(load: Load, unit: str | None, numbers: Iterable[int]) -> Iterator[np.ndarray]:
    for name, data in load(numbers):
        values = decode_values(name, data)
        is_millimetres = unit == "mm" if unit else values.dtype.kind != "f"
        yield values.astype(np.float32) * np.float32(0.001 if is_millimetres else 1)


def _scaled(path: Path, scale: float, numbers: Iterable[int]) -> Iterator[np.ndarray]:
    return (values * np.float32(scale) for values in Video.open(path, may_be_depth=True).values_at(numbers))
