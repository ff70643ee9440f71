"""Bundle adjustment for hand-eye calibration, in which nothing is taken for exact.

Each of the arm's poses has an error of its own, and the board's size and the focal length are unknowns too. How noisy
the corners and the poses are is estimated from what is left of them. The principal point is kept: the lens stays in
use as it was given, and the camera's pose must go with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .views import Placement, View, hands_of, holder_from_mount, matrices, moved

# The shared unknowns are changes: to the camera's pose, to the board's, and to the logarithms of two scales.
_CAMERA, _BOARD, _SIZE, _FOCAL, _SHARED = slice(0, 6), slice(6, 12), 12, 13, 14
_PRIOR = np.array([0] * 12 + [1 / 0.05, 1 / 0.015]) ** 2  # a board is printed within 5%, and a lens known within 1.5%
_USUAL_NOISE = np.array([3e-4, np.radians(0.15), 1e-3])  # of a corner at unit depth, and of a pose's turn and shift
_USUAL_COUNTS = 2.0  # as many measurements
_ROUNDS, _NUDGE = 12, 1e-6


@dataclass(frozen=True, eq=False)
class Adjusted:
    placement: Placement
    focal_scale: float  # the focal length that the views show, over the one that was given
    covariance: np.ndarray  # (6, 6): of the camera's turn and shift, in its own frame
    size_spread: float  # the standard deviation of the board's scale
    surprise: np.ndarray  # (V): each view's error, in standard deviations


class _Problem:
    """Views are padded to one number of corners, with errors of zero."""

    def __init__(self, views: Sequence[View], start: Placement) -> None:
        self._start, self._hands = start, hands_of(views)
        self.counts = np.array([len(view.points) for view in views])
        most = self.counts.max()
        self._points = np.array([np.resize(view.points, (most, 3)) for view in views], float)
        self._rays = np.array([np.resize(view.rays, (most, 2)) for view in views])
        self._is_corner = (np.arange(most) < self.counts[:, None])[..., None]

    def placement(self, shared: np.ndarray) -> Placement:
        start = self._start
        camera = start.mount_from_camera @ matrices(shared[_CAMERA])
        board = start.holder_from_board @ matrices(shared[_BOARD])
        return Placement(start.is_on_hand, camera, board, float(np.exp(shared[_SIZE])))

    def errors(self, shared: np.ndarray, slips: np.ndarray) -> np.ndarray:
        """(V, 2 N), given how the hand's true pose differs from each that was reported, as (V, 6)."""
        placement = self.placement(shared)
        arms = holder_from_mount(self._hands @ matrices(slips), placement.is_on_hand)
        camera_from_board = np.linalg.inv(arms @ placement.mount_from_camera) @ placement.holder_from_board
        points = moved(camera_from_board, self._points * placement.board_scale)
        rays = np.exp(shared[_FOCAL]) * points[..., :2] / points[..., 2:]
        return ((rays - self._rays) * self._is_corner).reshape(len(slips), -1)

    def linearised(self, shared: np.ndarray, slips: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The errors, and their derivatives by the shared unknowns and by each view's own slip."""
        errors = self.errors(shared, slips)
        by_shared = [self.errors(shared + nudge, slips) - errors for nudge in _NUDGE * np.eye(_SHARED)]
        by_slip = [self.errors(shared, slips + nudge) - errors for nudge in _NUDGE * np.eye(6)]
        return errors, np.stack(by_shared, axis=2) / _NUDGE, np.stack(by_slip, axis=2) / _NUDGE


def adjust(views: Sequence[View], start: Placement) -> Adjusted:
    """Gauss-Newton. Each view's slip is eliminated first, so that the time grows only as the views do."""
    problem, noise = _Problem(views, start), _USUAL_NOISE
    shared, slips = np.zeros(_SHARED), np.zeros((len(views), 6))
    for _ in range(_ROUNDS):
        errors, by_shared, by_slip = (each / noise[0] for each in problem.linearised(shared, slips))
        slip_weights = np.repeat(noise[1:], 3) ** -2.0
        own = np.linalg.inv(np.einsum("vni,vnj->vij", by_slip, by_slip) + np.diag(slip_weights))
        coupling = np.einsum("vni,vnj->vij", by_slip, by_shared)
        slip_pull = np.einsum("vni,vn->vi", by_slip, errors) + slip_weights * slips
        follows = own @ coupling  # how each slip gives way to the shared unknowns

        information = np.einsum("vni,vnj->ij", by_shared, by_shared) - np.einsum("vki,vkj->ij", coupling, follows)
        covariance = np.linalg.inv(information + np.diag(_PRIOR))
        pull = np.einsum("vni,vn->i", by_shared, errors) + _PRIOR * shared - np.einsum("vki,vk->i", follows, slip_pull)
        step = -covariance @ pull
        shared, slips = shared + step, slips - np.einsum("vij,vj->vi", own, slip_pull) - follows @ step

        slip_variances = np.einsum("vii->vi", own) + np.einsum("vij,jk,vik->vi", follows, covariance, follows)
        checked = 1 - slip_variances * slip_weights  # the share of each slip that the other measurements can see
        noise = _noise(problem.errors(shared, slips), 2 * problem.counts.sum(), slips, checked)

    surprise = np.sqrt((slips**2 * slip_weights).sum(axis=1) / checked.sum(axis=1))
    size_spread = float(np.sqrt(covariance[_SIZE, _SIZE]))
    focal_scale = float(np.exp(shared[_FOCAL]))
    return Adjusted(problem.placement(shared), focal_scale, covariance[_CAMERA, _CAMERA], size_spread, surprise)


def _noise(errors: np.ndarray, coordinates: int, slips: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """Of the corners, the turns and the shifts: each one's sum of squares, over its share of the redundancy."""
    squares = np.array([(errors**2).sum(), (slips[:, :3] ** 2).sum(), (slips[:, 3:] ** 2).sum()])
    redundancy = np.array([max(0, coordinates - _SHARED - checked.sum()), checked[:, :3].sum(), checked[:, 3:].sum()])
    return np.sqrt((squares + _USUAL_COUNTS * _USUAL_NOISE**2) / (redundancy + _USUAL_COUNTS))
