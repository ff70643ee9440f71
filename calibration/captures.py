"""The folder that hand-eye calibration reads: images, camera.yaml and poses.csv."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.rig import FISHEYE, CameraSpec, Intrinsics
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.typed_numbers import number, numbers, require_metres, require_unit
from ocr_rt.storage.typed_tables import read_rows, read_text

CAMERA, POSES = "camera.yaml", "poses.csv"
_HEADER = ["image", "x", "y", "z", "qx", "qy", "qz", "qw"]
_FURTHEST, MAX_POSES = 5.0, 500
_MODELS = {"plumb_bob": (4, 5), "rational_polynomial": (8,), "equidistant": (4,)}  # and their numbers of coefficients


def read_lens(folder: Path) -> tuple[Intrinsics, tuple[int, int]]:
    """From ROS's camera_info, with the width and the height that it holds for."""
    path = folder / CAMERA
    # Lists are read here and not by YAML, which would split them at decimal commas.
    text = re.sub(r"\[([^\[\]]*)\]", lambda found: repr(" ".join(found[1].split())), read_text(path).expandtabs())
    try:
        info = {key.lower(): value for key, value in yaml.load(text.replace("%YAML:", "#"), yaml.BaseLoader).items()}
        matrix, coefficients = (_data(info[key]) for key in ("camera_matrix", "distortion_coefficients"))
        model = info.get("distortion_model", "plumb_bob").lower()
        size = round(number(info["image_width"])), round(number(info["image_height"]))
        (fx, _, cx, _, fy, cy, *last), distortion = numbers(matrix, 9), numbers(coefficients) or [0.0] * 5
        if len(distortion) not in _MODELS.get(model, ()):
            raise ValueError(f"{len(distortion)} coefficients of {model} are none of {_MODELS}")
        if last != [0, 0, 1] or min(fx, fy) <= 0:
            raise ValueError("camera_matrix is not fx, 0, cx, 0, fy, cy, 0, 0, 1")
    except KeyError as error:
        raise SourceError(f"{path} has no {error}. It should be ROS's camera_info.") from error
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError) as error:
        raise SourceError(f"{path} cannot be read as ROS's camera_info: {' '.join(str(error).split())}.") from error
    model = FISHEYE if model == "equidistant" else "brown_conrady"
    return Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy, model=model, distortion=tuple(distortion)), size


def _data(entry: Mapping[str, str | list[str]]) -> str:
    return data if isinstance(data := entry["data"], str) else "; ".join(data)


def read_poses(folder: Path) -> dict[Path, Pose]:
    """The end effector in the base's frame, by image."""
    path, poses = folder / POSES, dict[Path, Pose]()
    images = {each.name.casefold(): each for each in folder.iterdir()}
    for line, row in read_rows(path, _HEADER):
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


def write_lens(folder: Path, spec: CameraSpec) -> None:
    lens = spec.intrinsics
    assert lens is not None
    model = "equidistant" if lens.model == FISHEYE else "plumb_bob"
    distortion = [*lens.distortion, *[0.0] * 5][: max(_MODELS[model])]
    info = {
        "image_width": spec.width,
        "image_height": spec.height,
        "camera_name": spec.device,
        "camera_matrix": {"rows": 3, "cols": 3, "data": lens.matrix.ravel().tolist()},
        "distortion_model": model,
        "distortion_coefficients": {"rows": 1, "cols": len(distortion), "data": distortion},
    }
    write_bytes(folder / CAMERA, yaml.safe_dump(info, default_flow_style=None, sort_keys=False).encode())


def write_poses(folder: Path, poses: Mapping[Path, Pose]) -> None:
    rows = [[image.relative_to(folder), *pose.vector.tolist()] for image, pose in poses.items()]
    csv.writer(text := io.StringIO()).writerows([_HEADER, *rows])
    write_bytes(folder / POSES, text.getvalue().encode())
