"""The hand-eye problem: two fixed transforms, from pairs of an arm's pose and a board's image. And its closed form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True, eq=False)
class View:
    name: str
    base_from_hand: np.ndarray  # (4, 4)
    points: np.ndarray  # (N, 3) on the board
    rays: np.ndarray  # (N, 2): their images, at unit depth

    @cached_property
    def camera_from_board(self) -> np.ndarray:
        """By this view alone."""
        given = self.points.astype(float), self.rays, np.eye(3), None
        _, turn, shift = cv2.solvePnP(*given, flags=cv2.SOLVEPNP_IPPE)
        return matrices(np.concatenate(cv2.solvePnPRefineLM(*given, turn, shift)).ravel())


@dataclass(frozen=True, eq=False)
class Placement:
    """The camera is fixed to its mount, and the board to its holder. One of those is the hand, and one the base."""

    is_on_hand: bool  # the camera
    mount_from_camera: np.ndarray  # (4, 4)
    holder_from_board: np.ndarray
    board_scale: float = 1.0  # its true size, over the one that was given

    def disagreements(self, views: Sequence[View]) -> tuple[np.ndarray, np.ndarray]:
        """How far each view puts the board from there: its corners' root mean square in metres, and its angle."""
        shifts, turns = [], []
        for view, arm in zip(views, holder_from_mount(hands_of(views), self.is_on_hand), strict=True):
            seen = view.camera_from_board.copy()
            seen[:3, 3] *= self.board_scale
            error = np.linalg.solve(self.holder_from_board, arm @ self.mount_from_camera @ seen)
            points = view.points * self.board_scale
            shifts.append(np.sqrt(np.square(moved(error, points) - points).sum(axis=1).mean()))
            turns.append(Rotation.from_matrix(error[:3, :3]).magnitude())
        return np.array(shifts), np.array(turns)


def closed_form(views: Sequence[View], is_on_hand: bool) -> Placement:
    """Between two views, the mount's turn and the camera's are about one axis, seen from two frames."""
    arms, boards = holder_from_mount(hands_of(views), is_on_hand), np.array([v.camera_from_board for v in views])
    first, second = np.triu_indices(len(views), 1)
    motions = np.linalg.solve(arms[first], arms[second]), boards[first] @ np.linalg.inv(boards[second])
    of_mount, of_camera = (Rotation.from_matrix(each[:, :3, :3]).as_rotvec() for each in motions)
    # A pair whose two turns differ in size has a bad view in it.
    weights = 1 / (0.01 + np.abs(np.linalg.norm(of_mount, axis=1) - np.linalg.norm(of_camera, axis=1))) ** 2
    turn = Rotation.align_vectors(of_mount, of_camera, weights)[0]
    system = np.concatenate([arms[:, :3, :3], np.broadcast_to(-np.eye(3), (len(views), 3, 3))], axis=2)
    known = -(arms[:, :3, :3] @ turn.apply(boards[:, :3, 3])[..., None])[..., 0] - arms[:, :3, 3]
    shifts = np.linalg.lstsq(system.reshape(-1, 6), known.ravel(), rcond=None)[0]
    board_turn = Rotation.from_matrix(arms[:, :3, :3] @ turn.as_matrix() @ boards[:, :3, :3]).mean()
    camera, board = np.append(turn.as_rotvec(), shifts[:3]), np.append(board_turn.as_rotvec(), shifts[3:])
    return Placement(is_on_hand, matrices(camera), matrices(board))


def hands_of(views: Sequence[View]) -> np.ndarray:
    return np.array([view.base_from_hand for view in views])


def holder_from_mount(base_from_hand: np.ndarray, is_on_hand: bool) -> np.ndarray:
    return base_from_hand if is_on_hand else np.linalg.inv(base_from_hand)


def matrices(values: np.ndarray) -> np.ndarray:
    """(..., 4, 4), from rotation vectors and shifts (..., 6)."""
    result = np.tile(np.eye(4), (*values.shape[:-1], 1, 1))
    result[..., :3, :3], result[..., :3, 3] = Rotation.from_rotvec(values[..., :3]).as_matrix(), values[..., 3:]
    return result


def moved(transforms: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., N, 3) by transforms (..., 4, 4)."""
    return points @ transforms[..., :3, :3].swapaxes(-1, -2) + transforms[..., None, :3, 3]
