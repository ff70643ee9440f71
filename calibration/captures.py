"""The folder that hand-eye calibration reads: images, camera.yaml and poses.csv."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from ocr_rt.errors import SourceError
from ocr_rt.files import write_bytes
from ocr_rt.geometry import Pose
from ocr_rt.rig import CameraSpec
from ocr_rt.typed_numbers import number, numbers, require_metres, require_unit

CAMERA, POSES = "camera.yaml", "poses.csv"
_HEADER = ["image", "x", "y", "z", "qx", "qy", "qz", "qw"]
_FURTHEST, _MAX_BYTES, MAX_POSES = 5.0, 1 << 20, 500
_MODELS = {"plumb_bob": (4, 5), "rational_polynomial": (8,), "equidistant": (4,)}  # and their numbers of coefficients
_FROM_REALSENSE = {"kannala_brandt4": "equidistant"}


@dataclass(frozen=True, eq=False)
class Lens:
    size: tuple[int, int]
    matrix: np.ndarray  # (3, 3)
    model: str
    distortion: np.ndarray

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2): where they would be at unit depth."""
        undistort = cv2.fisheye.undistortPoints if self.model == "equidistant" else cv2.undistortPoints
        return undistort(pixels.reshape(-1, 1, 2).astype(float), self.matrix, self.distortion).reshape(-1, 2)


def read_lens(folder: Path) -> Lens:
    """ROS's camera_info."""
    path = folder / CAMERA
    # Lists are read here and not by YAML, which would split them at decimal commas.
    text = re.sub(r"\[([^\[\]]*)\]", lambda found: repr(" ".join(found[1].split())), _text(path).expandtabs())
    try:
        info = {key.lower(): value for key, value in yaml.load(text.replace("%YAML:", "#"), yaml.BaseLoader).items()}
        matrix, coefficients = (_data(info[key]) for key in ("camera_matrix", "distortion_coefficients"))
        model = info.get("distortion_model", "plumb_bob").lower()
        lens = Lens(
            (round(number(info["image_width"])), round(number(info["image_height"]))),
            np.reshape(numbers(matrix, 9), (3, 3)),
            model,
            np.array(numbers(coefficients) or [0.0] * 5),
        )
        if len(lens.distortion) not in _MODELS.get(model, ()):
            raise ValueError(f"{len(lens.distortion)} coefficients of {model} are none of {_MODELS}")
        if lens.matrix[2].tolist() != [0, 0, 1] or lens.matrix.diagonal().min() <= 0:
            raise ValueError("camera_matrix is not fx, 0, cx, 0, fy, cy, 0, 0, 1")
    except KeyError as error:
        raise SourceError(f"{path} has no {error}. It should be ROS's camera_info.") from error
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        raise SourceError(f"{path} cannot be read as ROS's camera_info: {' '.join(str(error).split())}.") from error
    return lens


def _data(entry: Mapping[str, str | list[str]]) -> str:
    return data if isinstance(data := entry["data"], str) else "; ".join(data)


def read_poses(folder: Path) -> dict[Path, Pose]:
    """The end effector in the base's frame, by image."""
    path, poses = folder / POSES, dict[Path, Pose]()
    images = {each.name.casefold(): each for each in folder.iterdir()}
    for line, row in _rows(path):
        try:
            values = [number(row[key]) for key in _HEADER[1:]]
            require_metres(values[:3], _FURTHEST)
            require_unit(values[3:])
            named = folder / row["image"].replace("\\", "/")
            if not (image := named if named.is_file() else images.get(named.name.casefold())):
                raise ValueError(f"there is no image {row['image']!r} in {folder}")
            if image in poses:
                raise ValueError(f"{row['image']!r} is there twice")
        except ValueError as error:
            raise SourceError(f"{path}, line {line}: {error}.") from error
        poses[image] = Pose.from_vector(values)
    if len(poses) > MAX_POSES:
        raise SourceError(f"{path} has {len(poses)} poses, and the limit is {MAX_POSES}. Twenty are plenty.")
    return poses


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """The header says what the separator is. What lies above it is a title."""
    lines = _text(path).splitlines()
    for start, line in enumerate(lines):
        for separator in ",;\t| ":
            table = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            if "qw" in line.lower() and set(_HEADER) <= set(header := [c.strip("# ").lower() for c in next(table)]):
                rows = [(start + table.line_num, [cell.strip() for cell in row]) for row in table]
                filled = [(at, row) for at, row in rows if any(row) and not row[0].startswith("#")]
                if uneven := [at for at, row in filled if any(row[len(header) :]) or len(row) < len(_HEADER)]:
                    raise SourceError(
                        f"{path}, line {uneven[0]}: its cells do not match the header's. With decimal commas, put "
                        "semicolons between the cells."
                    )
                return [(at, dict(zip(header, row + [""] * len(header), strict=False))) for at, row in filled]
    raise SourceError(f"{path} has no header with the columns {','.join(_HEADER)}.")


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise SourceError(f"{path} is missing, or over 1 MiB. The folder needs images, {CAMERA} and {POSES}.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def write_lens(folder: Path, spec: CameraSpec) -> None:
    lens = spec.intrinsics
    assert lens is not None
    model = _FROM_REALSENSE.get(lens.model, "plumb_bob")
    distortion = [*lens.distortion, *[0.0] * 5][: max(_MODELS[model])]
    info = {
        "image_width": spec.width,
        "image_height": spec.height,
        "camera_name": spec.device,
        "camera_matrix": {"rows": 3, "cols": 3, "data": [lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1]},
        "distortion_model": model,
        "distortion_coefficients": {"rows": 1, "cols": len(distortion), "data": distortion},
    }
    write_bytes(folder / CAMERA, yaml.safe_dump(info, default_flow_style=None, sort_keys=False).encode())


def write_poses(folder: Path, poses: Mapping[Path, Pose]) -> None:
    rows = [[image.relative_to(folder), *pose.vector.tolist()] for image, pose in poses.items()]
    csv.writer(text := io.StringIO()).writerows([_HEADER, *rows])
    write_bytes(folder / POSES, text.getvalue().encode())
