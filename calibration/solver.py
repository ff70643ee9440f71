"""The hand-eye problem: two fixed transforms, from pairs of an arm's pose and a board's image."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose

FEWEST_VIEWS = 5
LEAST_TURN = np.radians(5)  # the spread of the poses' rotations about their second axis
_OUTLIER, _FLOOR = 4.0, 0.001  # times the median error; and an error at unit depth that is never one


@dataclass(frozen=True, eq=False)
class View:
    name: str
    holder_from_mount: np.ndarray  # (4, 4): the board is fixed to the holder, and the camera to the mount
    points: np.ndarray  # (N, 3) on the board
    rays: np.ndarray  # (N, 2): their images, at unit depth

    @property
    def camera_from_board(self) -> np.ndarray:
        _, turn, shift = cv2.solvePnP(self.points.astype(float), self.rays, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)
        return _matrix(
            np.concatenate(
                cv2.solvePnPRefineLM(self.points.astype(float), self.rays, np.eye(3), None, turn, shift)
            ).ravel()
        )


@dataclass(frozen=True, eq=False)
class Solution:
    mount_from_camera: np.ndarray  # (4, 4)
    residual_mm: float  # root mean square, of where each view puts the board's corners
    residual_deg: float  # likewise, of the board's rotation
    used: Sequence[str]
    outliers: Sequence[str]

    def as_json(self) -> dict[str, object]:
        figures = {"residual_mm": round(self.residual_mm, 3), "residual_deg": round(self.residual_deg, 3)}
        return {"transform": self.mount_from_camera.tolist(), **figures, "used": self.used, "outliers": self.outliers}

    def __str__(self) -> str:
        pose = " ".join(f"{value:.6f}" for value in Pose.from_matrix(self.mount_from_camera).vector)
        return (
            f"The camera's pose, as x y z qx qy qz qw: {pose}\n"
            f"Residual over {len(self.used)} views: {self.residual_mm:.2f} mm, {self.residual_deg:.2f} degrees."
        )


def solve(views: Sequence[View]) -> Solution:
    """A closed form starts it. The corners' reprojection then refines it: a view tells far more about where a board
    is across the image than along its depth."""
    kept = list(views)
    while True:
        _require_enough(kept)
        guess = _closed_form(kept)
        fit = least_squares(lambda x: np.concatenate(_errors(x, kept)), guess, loss="cauchy", f_scale=_FLOOR).x
        errors = np.array([np.sqrt(np.mean(each**2)) for each in _errors(fit, kept)])
        if errors.max() <= max(_OUTLIER * np.median(errors), _FLOOR):
            break
        del kept[errors.argmax()]
    camera, board = _matrix(fit[:6]), _matrix(fit[6:])
    seen = [np.linalg.solve(board, view.holder_from_mount @ camera @ view.camera_from_board) for view in kept]
    shifts = np.vstack([view.points @ m[:3, :3].T + m[:3, 3] - view.points for view, m in zip(kept, seen, strict=True)])
    turns = Rotation.from_matrix([each[:3, :3] for each in seen]).magnitude()
    residuals = 1000 * np.sqrt(np.square(shifts).sum(axis=1).mean()), np.degrees(np.sqrt(np.square(turns).mean()))
    names = [view.name for view in kept], [view.name for view in views if view not in kept]
    return Solution(camera, float(residuals[0]), float(residuals[1]), *names)


def _require_enough(views: Sequence[View]) -> None:
    if len(views) < FEWEST_VIEWS:
        raise SourceError(f"Only {len(views)} views can be used, and {FEWEST_VIEWS} are needed. Capture about 15.")
    rotations = Rotation.from_matrix([view.holder_from_mount[:3, :3] for view in views])
    turns = (rotations * rotations.mean().inv()).as_rotvec()
    if (spread := np.linalg.svd(turns, compute_uv=False)[1] / np.sqrt(len(views))) < LEAST_TURN:
        raise SourceError(
            f"The poses have too little rotation: {np.degrees(spread):.1f} degrees about their second axis, and "
            f"{np.degrees(LEAST_TURN):.0f} are needed. Tilt the hand by 20 degrees or so, in different directions."
        )


def _closed_form(views: Sequence[View]) -> np.ndarray:
    """Between two views, the mount's turn and the camera's are about one axis, seen from two frames."""
    arms, boards = (
        np.array(each) for each in zip(*((v.holder_from_mount, v.camera_from_board) for v in views), strict=True)
    )
    first, second = np.array(list(combinations(range(len(views)), 2))).T
    motions = np.linalg.solve(arms[first], arms[second]), boards[first] @ np.linalg.inv(boards[second])
    of_mount, of_camera = (Rotation.from_matrix(each[:, :3, :3]).as_rotvec() for each in motions)
    # A pair whose two turns differ in size has a bad view in it.
    weights = 1 / (0.01 + np.abs(np.linalg.norm(of_mount, axis=1) - np.linalg.norm(of_camera, axis=1))) ** 2
    turn = Rotation.align_vectors(of_mount, of_camera, weights)[0]
    system = np.concatenate([arms[:, :3, :3], np.broadcast_to(-np.eye(3), (len(views), 3, 3))], axis=2)
    known = -(arms[:, :3, :3] @ turn.apply(boards[:, :3, 3])[..., None])[..., 0] - arms[:, :3, 3]
    shifts = np.linalg.lstsq(system.reshape(-1, 6), known.ravel(), rcond=None)[0]
    board_turn = Rotation.from_matrix(arms[:, :3, :3] @ turn.as_matrix() @ boards[:, :3, :3]).mean()
    return np.concatenate([turn.as_rotvec(), shifts[:3], board_turn.as_rotvec(), shifts[3:]])


def _errors(unknowns: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
    camera, board, errors = _matrix(unknowns[:6]), _matrix(unknowns[6:]), []
    for view in views:
        pose = np.linalg.solve(view.holder_from_mount @ camera, board)
        points = view.points @ pose[:3, :3].T + pose[:3, 3]
        errors.append((points[:, :2] / points[:, 2:] - view.rays).ravel())
    return errors


def _matrix(values: np.ndarray) -> np.ndarray:
    """From a rotation vector and a shift."""
    return Pose(values[3:], Rotation.from_rotvec(values[:3]).as_quat()).matrix
