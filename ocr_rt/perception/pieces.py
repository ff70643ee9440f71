"""Which pieces of a mask are one object, that something thin lies across."""

import cv2
import numpy as np

_WIDEST_GAP = 0.5  # of the object's length so far
_CUT_DEPTH = 1.5  # pixels beyond the narrowest gap, within which a piece faces the object
_LEAST_CUT = 0.9  # of a piece's thickness


def object_at(mask: np.ndarray, row: int, column: int) -> np.ndarray:
    """Of a mask, bool (h, w): the piece at that pixel, and those that were cut from it.

    A pole, a cable or a finger leaves two edges that face each other across the object's whole thickness. A neighbour
    comes close only at a point.
    """
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    if pieces[row, column] == 0:
        return np.zeros_like(mask)
    whole = pieces == pieces[row, column]
    others = [pieces == number for number in range(1, count) if number != pieces[row, column]]
    while others:
        distances = cv2.distanceTransform((~whole).view(np.uint8), cv2.DIST_L2, 3)
        widest = _WIDEST_GAP * max(cv2.boundingRect(whole.view(np.uint8))[2:])
        is_cut = [_was_cut_off(piece, distances[piece], widest) for piece in others]
        if not any(is_cut):
            break
        whole |= np.any([piece for piece, cut in zip(others, is_cut, strict=True) if cut], axis=0)
        others = [piece for piece, cut in zip(others, is_cut, strict=True) if not cut]
    return whole


def _was_cut_off(piece: np.ndarray, distances: np.ndarray, widest_gap: float) -> bool:
    if distances.min() > widest_gap:
        return False
    facing = np.argwhere(piece)[distances <= distances.min() + _CUT_DEPTH]
    thickness = 2 * cv2.distanceTransform(np.pad(piece, 1).view(np.uint8), cv2.DIST_L2, 3).max()
    return bool(np.hypot(*(np.ptp(facing, axis=0) + 1)) >= _LEAST_CUT * thickness)
