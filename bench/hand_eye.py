"""`python -m bench.hand_eye`: hand-eye calibration on renderings with a real rig's errors, beside OpenCV's."""

import json
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from typer import Option

from ocr_rt import cli
from ocr_rt.calibration.boards import parse_board
from ocr_rt.calibration.solver import solve
from ocr_rt.calibration.views import View, hands_of, holder_from_mount, matrices
from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose
from ocr_rt.rig import Intrinsics
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

from .table import table

_SQUARE, _PIXELS_A_SQUARE = 0.025, 40  # m, as it is said to be
_BOARD = parse_board(f"chessboard:9x6:{_SQUARE}")
_LENS = Intrinsics(fx=600, fy=600, cx=321, cy=238)  # as it is said to be
_POSE_ERROR = np.repeat([np.radians(0.2), 0.001], 3)  # the standard deviation on each axis
_FOCAL_ERROR, _MOST_BOARD_ERROR = 0.015, 0.06
_TILT, _NEAREST, _FURTHEST = np.radians([25, 25, 35]), (-0.05, -0.03, 0.35), (0.05, 0.03, 0.55)
_OPENCV = "TSAI", "PARK", "HORAUD", "ANDREFF", "DANIILIDIS"


@dataclass(frozen=True, eq=False)
class Trial:
    views: list[View]
    is_on_hand: bool
    truth: np.ndarray  # the camera's pose on its mount

    def error(self, mount_from_camera: np.ndarray) -> tuple[float, float]:
        """In millimetres and degrees."""
        found, true = Pose.from_matrix(mount_from_camera), Pose.from_matrix(self.truth)
        return 1000 * found.distance(true), float(np.degrees(found.angle(true)))


def trial(random: np.random.Generator, views: int, is_on_hand: bool) -> Trial:
    focal, side = 1 + _FOCAL_ERROR * random.choice([-1, 1]), _SQUARE * (1 + _MOST_BOARD_ERROR * random.uniform(-1, 1))
    lens = _LENS.model_copy(update={"fx": _LENS.fx * focal, "fy": _LENS.fy * focal})
    on_hand = matrices(random.uniform(-1, 1, 6) * [0.2, 0.2, 3, 0.07, 0.07, 0.07])
    on_base = matrices(np.array([2.8, 0, 0, 0.5, 0, 0.3]) + random.uniform(-0.2, 0.2, 6))
    found = []
    for number in range(views):
        turn = Rotation.from_euler("xyz", random.uniform(-_TILT, _TILT)).as_rotvec()
        seen = matrices(np.append(turn, random.uniform(_NEAREST, _FURTHEST)))
        hand = on_base @ np.linalg.inv(on_hand @ seen) if is_on_hand else on_base @ seen @ np.linalg.inv(on_hand)
        if corners := _BOARD.find(_photograph(lens, seen, side, random)):
            reported = hand @ matrices(random.normal(0, _POSE_ERROR))
            found.append(View(str(number), reported, corners[0], _LENS.rays(corners[1])))
    return Trial(found, is_on_hand, on_hand if is_on_hand else on_base)


def _photograph(
    lens: Intrinsics, camera_from_board: np.ndarray, side: float, random: np.random.Generator
) -> np.ndarray:
    squares = np.pad(np.indices((7, 10)).sum(axis=0) % 2 * 180 + 40, 1, constant_values=220)
    picture = cv2.GaussianBlur(np.kron(squares, np.ones((_PIXELS_A_SQUARE,) * 2)), (0, 0), 1.2)
    metres, (middle_y, middle_x) = side / _PIXELS_A_SQUARE, (np.array(picture.shape) - 1) / 2
    board_from_pixel = np.array([[metres, 0, -metres * middle_x], [0, metres, -metres * middle_y], [0, 0, 1]])
    homography = lens.matrix @ camera_from_board[:3, [0, 1, 3]] @ board_from_pixel
    image = cv2.warpPerspective(picture, homography, (640, 480), borderValue=150)
    return (image + random.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)


def opencv_errors(trial: Trial) -> np.ndarray:
    """(methods, 2)"""
    arms = holder_from_mount(hands_of(trial.views), trial.is_on_hand)
    boards = np.array([view.camera_from_board for view in trial.views])
    given = [list(part) for each in (arms, boards) for part in (each[:, :3, :3], each[:, :3, 3])]
    results = (cv2.calibrateHandEye(*given, method=getattr(cv2, f"CALIB_HAND_EYE_{name}")) for name in _OPENCV)
    poses = (np.block([[turn, shift], [np.array([0, 0, 0, 1])]]) for turn, shift in results)
    return np.array([trial.error(pose) if np.isfinite(pose).all() else (np.inf, np.inf) for pose in poses])


def measure(trials: list[Trial]) -> dict[str, float]:
    """OpenCV's best is whichever of its methods has the lowest median, for each of the two errors."""
    ours, bounds, theirs = [], [], []
    for each in trials:
        try:
            solution = solve(each.views, each.is_on_hand)
        except SourceError:
            continue
        ours.append(each.error(solution.mount_from_camera))
        bounds.append((solution.uncertainty_mm, solution.uncertainty_deg))
        theirs.append(opencv_errors(each))
    errors, rivals = np.array(ours), np.array(theirs)
    best = rivals[:, np.median(rivals, axis=0).argmin(axis=0), [0, 1]]
    row = {"refused": float(len(trials) - len(ours))}
    for index, unit in enumerate(("mm", "deg")):
        row[f"median {unit}"], row[f"OpenCV's {unit}"] = np.median(errors[:, index]), np.median(best[:, index])
        row[f"worst {unit}"], row[f"OpenCV's worst {unit}"] = errors[:, index].max(), best[:, index].max()
        row[f"share worse in {unit}"] = np.mean(errors[:, index] > best[:, index])
        row[f"share within its {unit}"] = np.mean(errors[:, index] <= np.array(bounds)[:, index])
    return {name: float(value) for name, value in row.items()}


def hand_eye(
    trials: Annotated[int, Option(min=1, help="For each set-up and number of views.")] = 40,
    seed: cli.Seed = 0,
    as_json: cli.Json = False,
) -> None:
    """Poses are off by 1 mm and 0.2 degrees, the focal length by 1.5%, and the board by up to 6%."""
    random, rows = np.random.default_rng(seed), {}
    for setup, is_on_hand in ("eye-in-hand", True), ("eye-to-hand", False):
        full = [trial(random, 15, is_on_hand) for _ in progress(range(trials), f"Drawing {setup}", trials)]
        for count in 8, 11, 15:
            rows[f"{setup}, {count} views"] = measure([Trial(t.views[:count], is_on_hand, t.truth) for t in full])
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(hand_eye)
