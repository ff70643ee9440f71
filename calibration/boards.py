"""Calibration boards: where their corners are, and where an image shows them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from ocr_rt.errors import UsageError
from ocr_rt.storage.typed_numbers import number

# From a grey image: points on the board (N, 3) in metres, and their pixels (N, 2); or None.
Find = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray] | None]

FORMS = (
    "Write chessboard:9x6:0.0236 (inner corners, and a square's side), apriltag:36h11:0.048 (the black square's side), "
    "or charuco:7x5:0.03:0.022:4x4_50 (squares, a square's side, a marker's, and the dictionary). Sizes are in metres."
)
_SMALLEST, _LARGEST = 1e-4, 1.0  # m
_FEWEST_CORNERS = 6


@dataclass(frozen=True)
class Board:
    side: float  # m, of a square
    find: Find


def parse_board(text: str) -> Board:
    kind, *parts = text.strip().lower().split(":")
    makers: dict[str, Callable[..., Board]] = {"chessboard": _chessboard, "apriltag": _apriltag, "charuco": _charuco}
    with suppress(KeyError, TypeError, AttributeError, ArithmeticError, cv2.error):
        return makers[kind](*parts)
    raise UsageError(f"--board {text!r} is not understood. {FORMS}")


def _grid(text: str) -> tuple[int, int]:
    if not re.fullmatch(r"\d\d?x\d\d?", text) or min(size := tuple(map(int, text.split("x")))) < 3:
        raise UsageError(f"--board has {text!r} for its columns and rows, of which it needs 3 to 99. {FORMS}")
    return size[0], size[1]


def _length(text: str) -> float:
    with suppress(ValueError):
        if _SMALLEST <= (metres := number(text)) <= _LARGEST:
            return metres
    raise UsageError(f"--board has {text!r} for a size. Is it in millimetres? {FORMS}")


def _chessboard(grid: str, side: str) -> Board:
    size = _grid(grid)
    if sum(size) % 2 == 0:
        raise UsageError(
            f"A {grid} chessboard looks the same upside down. Use one with an odd side and an even, as 9x6."
        )
    points = np.array([(x, y, 0) for y in range(size[1]) for x in range(size[0])]) * _length(side)

    def find(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        found, corners = cv2.findChessboardCornersSB(grey, size, flags=cv2.CALIB_CB_ACCURACY)
        if not found:
            return None
        # The detector may start from either end. The dark one is taken as the first.
        rows = corners.reshape(size[1], size[0], 2)
        ends = [each[:2, :2].mean(axis=(0, 1)).round().astype(int) for each in (rows, rows[::-1, ::-1])]
        return points, rows.reshape(-1, 2)[:: 1 if grey[ends[0][1], ends[0][0]] < grey[ends[1][1], ends[1][0]] else -1]

    return Board(_length(side), find)


def _apriltag(family: str, side: str) -> Board:
    """One tag, of any number."""
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_APRILTAG
    detector = cv2.aruco.ArucoDetector(_dictionary(f"APRILTAG_{family.removeprefix('tag')}"), options)
    points = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]) * _length(side)

    def find(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        corners = detector.detectMarkers(grey)[0]
        # This refinement counts from a pixel's corner, and a calibration from its centre.
        return (points, corners[0].reshape(4, 2) - 0.5) if len(corners) == 1 else None

    return Board(_length(side), find)


def _charuco(grid: str, side: str, marker: str, dictionary: str = "4x4_50") -> Board:
    if np.float32(_length(marker)) >= np.float32(_length(side)):
        raise UsageError(f"--board has markers of {marker}, which do not fit in squares of {side}. {FORMS}")
    layout = _grid(grid), _length(side), _length(marker), _dictionary(dictionary)
    boards = cv2.aruco.CharucoBoard(*layout), cv2.aruco.CharucoBoard(*layout)
    boards[1].setLegacyPattern(True)  # before OpenCV 4.6, a board with an even number of rows began with a marker
    detectors = [cv2.aruco.CharucoDetector(board) for board in boards]

    def find(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        for board, detector in zip(boards, detectors, strict=True):
            corners, numbers, *_ = detector.detectBoard(grey)
            is_found = numbers is not None and len(numbers) >= _FEWEST_CORNERS
            if is_found and not board.checkCharucoCornersCollinear(numbers):
                return board.getChessboardCorners()[numbers.ravel()], corners.reshape(-1, 2)
        return None

    return Board(_length(side), find)


def _dictionary(name: str) -> object:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name.upper().removeprefix('DICT_')}"))
