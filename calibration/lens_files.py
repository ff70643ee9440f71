"""A lens, as ROS's and OpenCV's calibration tools write it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from ocr_rt.errors import SourceError
from ocr_rt.rig import FISHEYE, CameraSpec, Intrinsics
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.typed_numbers import number, numbers
from ocr_rt.storage.typed_tables import read_text

LENS_FILES = (  # ours; ROS's calibrator's; and those of OpenCV's sample, tutorial and interactive tool
    "camera.yaml",
    "camera.yml",
    "camera.xml",
    "ost.yaml",
    "out_camera_data.yml",
    "out_camera_data.xml",
    "cameraParameters.xml",
)
_MATRIX_KEYS = "camera_matrix", "cameramatrix", "k"
_COEFFICIENT_KEYS = "distortion_coefficients", "dist_coeffs", "d"
_IS_FISHEYE = {"equidistant": True, "fisheye": True, "plumb_bob": False, "rational_polynomial": False, "pinhole": False}
_MOST_COEFFICIENTS = 8  # OpenCV's others are of a prism and a tilted sensor


def find_lens_file(folder: Path) -> Path | None:
    there = {path.name.casefold(): path for path in folder.glob("*")}
    return next((there[name.casefold()] for name in LENS_FILES if name.casefold() in there), None)


def read_lens(folder: Path) -> tuple[Intrinsics, tuple[int, int]]:
    """With the width and the height that it holds for."""
    if not (path := find_lens_file(folder)):
        raise SourceError(f"{folder} has no file of the lens. Give it one of: {', '.join(LENS_FILES)}.")
    try:
        info = {key.lower(): value for key, value in _entries(path).items()}
        return _lens(info), _size(info)
    except KeyError as error:
        raise SourceError(f"{path} has no {error}. It should be ROS's camera_info, or OpenCV's calibration.") from error
    except (yaml.YAMLError, ElementTree.ParseError, AttributeError, TypeError, ValueError, RecursionError) as error:
        raise SourceError(f"{path} cannot be read as a lens: {' '.join(str(error).split())}.") from error


def _entries(path: Path) -> Mapping[str, Any]:
    text = read_text(path).expandtabs()
    if path.suffix.lower() == ".xml":
        return {each.tag: each.findtext("data") or each.text for each in ElementTree.fromstring(text)}
    # Lists are read here and not by YAML, which would split them at decimal commas.
    text = re.sub(r"\[([^\[\]]*)\]", lambda found: repr(" ".join(found[1].split())), text)
    return next(filter(None, yaml.load_all(text.replace("%YAML:", "#"), yaml.BaseLoader)), {})


def _values(info: Mapping[str, Any], keys: tuple[str, ...]) -> str:
    entry = info[next((key for key in keys if key in info), keys[0])]
    data = entry["data"] if isinstance(entry, dict) else entry
    return " ".join(data.split()) if isinstance(data, str) else "; ".join(data)


def _lens(info: Mapping[str, Any]) -> Intrinsics:
    fx, _, cx, _, fy, cy, *last = numbers(_values(info, _MATRIX_KEYS), 9)
    if last != [0, 0, 1] or min(fx, fy) <= 0:
        raise ValueError("camera_matrix is not fx, 0, cx, 0, fy, cy, 0, 0, 1")
    distortion = numbers(_values(info, _COEFFICIENT_KEYS)) or [0.0] * 5
    is_fisheye = _is_fisheye(info, distortion)
    most = 4 if is_fisheye else _MOST_COEFFICIENTS
    if len(distortion) < 4 or any(distortion[most:]):
        raise ValueError(f"it has {len(distortion)} distortion coefficients, and 4 to {most} can be used")
    model = FISHEYE if is_fisheye else "brown_conrady"
    return Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy, model=model, distortion=tuple(distortion[:most]))


def _is_fisheye(info: Mapping[str, Any], distortion: list[float]) -> bool:
    if "fisheye_model" in info:
        return info["fisheye_model"].strip().lower() in ("1", "true")
    models = [info[key].strip().lower() for key in ("distortion_model", "camera_model") if info.get(key)]
    if unknown := [model for model in models if model not in _IS_FISHEYE]:
        raise ValueError(f"its model {unknown[0]!r} is none of {', '.join(_IS_FISHEYE)}")
    if not models and len(distortion) == 4 and any(distortion):
        raise ValueError("4 coefficients may be of either kind. Add distortion_model: equidistant, or plumb_bob")
    return any(_IS_FISHEYE[model] for model in models)


def _size(info: Mapping[str, Any]) -> tuple[int, int]:
    if "cameraresolution" in info:
        width, height = numbers(_values(info, ("cameraresolution",)), 2)
    else:
        width, height = (number(info.get(side) or info[f"image_{side}"]) for side in ("width", "height"))
    return round(width), round(height)


def write_lens(folder: Path, spec: CameraSpec) -> None:
    lens = spec.intrinsics
    assert lens is not None
    model = "equidistant" if lens.model == FISHEYE else "plumb_bob"
    distortion = [*lens.distortion, *[0.0] * 5][: 4 if lens.model == FISHEYE else 5]
    info = {
        "image_width": spec.width,
        "image_height": spec.height,
        "camera_name": spec.device,
        "camera_matrix": {"rows": 3, "cols": 3, "data": lens.matrix.ravel().tolist()},
        "distortion_model": model,
        "distortion_coefficients": {"rows": 1, "cols": len(distortion), "data": distortion},
    }
    write_bytes(folder / LENS_FILES[0], yaml.safe_dump(info, default_flow_style=None, sort_keys=False).encode())
