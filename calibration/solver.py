"""From views to a camera's pose that can be trusted, or to the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.errors import SourceError
from ocr_rt.geometry import Pose

from .adjustment import Adjusted, adjust
from .views import Placement, View, closed_form, hands_of

FEWEST_VIEWS = 5
LEAST_TURN = np.radians(5)  # the spread of the poses' rotations about their second axis
MAX_RESIDUAL, MAX_RESIDUAL_TURN = 0.015, np.radians(5)
MAX_UNCERTAINTY = 0.015  # m, at the board's distance
_HOPELESS = 3  # times those residuals, by the closed form
_OUTLIER, _GROSS = 3.0, (0.03, np.radians(3))  # times the median error; and errors that need no adjustment to show
_BOUND = 2.2  # times the root mean square error, within which 19 results in 20 lie


@dataclass(frozen=True, eq=False)
class Solution:
    mount_from_camera: np.ndarray  # (4, 4)
    residual_mm: float  # root mean square, of where each view puts the board's corners
    residual_deg: float  # likewise, of the board's rotation
    uncertainty_mm: float  # of the camera's position
    uncertainty_deg: float
    board_scale: float  # its size as measured by the arm's motion, over the one that was given
    is_board_missized: bool
    used: Sequence[str]
    outliers: Sequence[str]

    def as_json(self) -> dict[str, object]:
        names = "residual_mm", "residual_deg", "uncertainty_mm", "uncertainty_deg", "board_scale"
        figures = {name: round(getattr(self, name), 3) for name in names}
        return {"transform": self.mount_from_camera.tolist(), **figures, "used": self.used, "outliers": self.outliers}

    def __str__(self) -> str:
        pose = " ".join(f"{value:.6f}" for value in Pose.from_matrix(self.mount_from_camera).vector)
        return (
            f"The camera's pose, as x y z qx qy qz qw: {pose}\n"
            f"It is within {self.uncertainty_mm:.1f} mm and {self.uncertainty_deg:.2f} degrees, 19 times in 20.\n"
            f"Residual over {len(self.used)} views: {self.residual_mm:.2f} mm, {self.residual_deg:.2f} degrees."
        )


def solve(views: Sequence[View], is_on_hand: bool) -> Solution:
    kept, adjusted = _without_outliers(views, is_on_hand)
    placement = adjusted.placement
    through_true_lens = [replace(view, rays=view.rays / adjusted.focal_scale) for view in kept]
    shift, turn = (np.sqrt(np.mean(each**2)) for each in placement.disagreements(through_true_lens))
    if not (shift <= MAX_RESIDUAL and turn <= MAX_RESIDUAL_TURN):
        raise _disagreement(views, is_on_hand, shift, turn)
    _require_certain(adjusted, kept)
    variances = np.diag(adjusted.covariance)
    return Solution(
        placement.mount_from_camera,
        residual_mm=float(1000 * shift),
        residual_deg=float(np.degrees(turn)),
        uncertainty_mm=float(1000 * _BOUND * np.sqrt(variances[3:].sum())),
        uncertainty_deg=float(np.degrees(_BOUND * np.sqrt(variances[:3].sum()))),
        board_scale=placement.board_scale,
        is_board_missized=abs(placement.board_scale - 1) > max(0.01, 3 * adjusted.size_spread),
        used=[view.name for view in kept],
        outliers=[view.name for view in views if view not in kept],
    )


def _without_outliers(views: Sequence[View], is_on_hand: bool) -> tuple[list[View], Adjusted]:
    """The worst view is dropped for as long as it stands out."""
    kept = list(views)
    while True:
        _require_enough(kept)
        start = closed_form(kept, is_on_hand)
        shifts, turns = start.disagreements(kept)
        errors = np.maximum(shifts / _GROSS[0], turns / _GROSS[1])
        if errors.max() <= max(1, _OUTLIER * np.median(errors)):
            if not _roughly_agree(start, kept):
                raise _disagreement(views, is_on_hand, np.median(shifts), np.median(turns))
            adjusted = adjust(kept, start)
            errors = adjusted.surprise
            if not errors.max() > max(1, _OUTLIER * np.median(errors)):
                return kept, adjusted
        del kept[errors.argmax()]


def _roughly_agree(placement: Placement, views: Sequence[View]) -> bool:
    shifts, turns = placement.disagreements(views)
    return bool(np.median(shifts) <= _HOPELESS * MAX_RESIDUAL and np.median(turns) <= MAX_RESIDUAL_TURN)


def _disagreement(views: Sequence[View], is_on_hand: bool, shift: float, turn: float) -> SourceError:
    """It names a usual mistake, if undoing that makes the views agree."""
    mistakes = {
        "Check --setup, the board's size, and that poses are the end effector's in the base's frame.": (
            views,
            is_on_hand,
        ),
        "The poses look like w,x,y,z: they agree when read so. Name each column of poses.csv for what it holds.": (
            [replace(view, base_from_hand=_read_as_wxyz(view.base_from_hand)) for view in views],
            is_on_hand,
        ),
        "Check --setup: they agree in the other one. Or the poses are of the base, in the end effector's frame.": (
            views,
            not is_on_hand,
        ),
    }

    def error(advice: str) -> float:
        undone, setup = mistakes[advice]
        shifts, turns = closed_form(undone, setup).disagreements(undone)
        return max(np.median(shifts) / MAX_RESIDUAL, np.median(turns) / MAX_RESIDUAL_TURN)

    advice = min(mistakes, key=error)
    if error(advice) > _HOPELESS:
        advice = next(iter(mistakes))
    figures = f"{1000 * shift:.0f} mm and {np.degrees(turn):.1f} degrees"
    return SourceError(f"The views disagree by {figures}, so there is no result. {advice}")


def _read_as_wxyz(matrix: np.ndarray) -> np.ndarray:
    pose = Pose.from_matrix(matrix)
    return Pose(pose.position, np.roll(pose.quaternion, -1)).matrix


def _require_enough(views: Sequence[View]) -> None:
    if len(views) < FEWEST_VIEWS:
        raise SourceError(f"Only {len(views)} views can be used, and {FEWEST_VIEWS} are needed. Capture about 15.")
    rotations = Rotation.from_matrix(hands_of(views)[:, :3, :3])
    turns = (rotations * rotations.mean().inv()).as_rotvec()
    if (spread := np.linalg.svd(turns, compute_uv=False)[1] / np.sqrt(len(views))) < LEAST_TURN:
        raise SourceError(
            f"The poses have too little rotation: {np.degrees(spread):.1f} degrees about their second axis, and "
            f"{np.degrees(LEAST_TURN):.0f} are needed. Tilt the hand by 20 degrees or so, in different directions."
        )


def _require_certain(adjusted: Adjusted, views: Sequence[View]) -> None:
    """A grasp goes by where the camera puts a thing, which is taken to be where the board was."""
    board = np.mean([view.camera_from_board[:3] @ np.append(view.points.mean(axis=0), 1) for view in views], axis=0)
    effect = np.hstack([np.cross(np.eye(3), board).T, np.eye(3)])  # of the camera's turn and shift, on that point
    uncertainty = _BOUND * np.sqrt(np.trace(effect @ adjusted.covariance @ effect.T))
    if uncertainty > MAX_UNCERTAINTY:
        raise SourceError(
            f"The result is too uncertain to grasp by: a thing by the board could be {1000 * uncertainty:.0f} mm "
            f"off, and the limit is {1000 * MAX_UNCERTAINTY:.0f}. Add views, nearer and further, with larger tilts."
        )
