"""poses.csv: the arm's pose for each image that hand-eye calibration reads."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.storage.files import write_bytes
from ocr_rt.storage.typed_numbers import number, require_metres, require_unit
from ocr_rt.storage.typed_tables import read_rows

POSES = "poses.csv"
_HEADER = ["image", "x", "y", "z", "qx", "qy", "qz", "qw"]
_FURTHEST, MAX_POSES = 5.0, 500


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


def write_poses(folder: Path, poses: Mapping[Path, Pose]) -> None:
    rows = [[image.relative_to(folder), *pose.vector.tolist()] for image, pose in poses.items()]
    csv.writer(text := io.StringIO()).writerows([_HEADER, *rows])
    write_bytes(folder / POSES, text.getvalue().encode())
