"""Whether a fixed camera still shows the view that a policy was trained on."""

from collections.abc import Sequence

import cv2
import numpy as np

TOLERANCE = 0.01  # of the frame's width
_WIDTH = 320
_EDGE = 40.0  # Sobel's response to a step of 10 grey levels
_BETTER = 1.15  # times as many edges, that a drift must explain
_LEAST_MATCHED = 0.4  # of the stored view's edges
_FEWEST_EDGES = 200  # pixels


def view_file(camera: str) -> str:
    return f"policy/view/{camera}.png"


def pack_view(frames: Sequence[np.ndarray]) -> bytes:
    """Their median, as a small grey PNG."""
    size = _WIDTH, max(1, round(_WIDTH * frames[0].shape[0] / frames[0].shape[1]))
    return cv2.imencode(".png", np.median([_grey(rgb, size) for rgb in frames], axis=0).astype(np.uint8))[1].tobytes()


def can_judge(view: bytes) -> bool:
    return int(np.count_nonzero(_edges(_decode(view)))) >= _FEWEST_EDGES


def drift(view: bytes, rgb: np.ndarray) -> str | None:
    """In words, how the frame is out of line with the stored view; None if it is not.

    Edges are matched by place and direction, whatever their contrast, so other light and a few moved things do not
    count. A view that cannot be judged does not pass.
    """
    stored = _decode(view)
    old, new = _edges(stored), _edges(_grey(rgb, stored.shape[::-1]))
    if (count := np.count_nonzero(old)) < _FEWEST_EDGES:
        return "the demonstrations' view has too few edges to line a picture up with"
    size = 2 * np.array(old.shape)
    matched = np.fft.fftshift(np.fft.ifft2(np.fft.fft2(new, size) * np.fft.fft2(old, size).conj()).real) / count
    shifts = np.indices(size) - np.reshape(old.shape, (2, 1, 1))
    near = matched[np.hypot(*shifts) <= TOLERANCE * _WIDTH].max()
    if matched.max() < _LEAST_MATCHED:
        return f"only {matched.max():.0%} of its edges can be lined up with those of the demonstrations"
    if matched.max() < _BETTER * near:
        return None
    down, right = shifts.reshape(2, -1)[:, matched.argmax()] * rgb.shape[1] / _WIDTH
    allowed = TOLERANCE * rgb.shape[1]
    return f"the scene has moved {right:+.0f} pixels in x and {down:+.0f} in y, and {allowed:.0f} are allowed"


def overlay(view: bytes, rgb: np.ndarray) -> bytes:
    """A PNG of the frame in green and the stored view in magenta. Where they agree, it is grey."""
    stored, live = cv2.resize(_decode(view), rgb.shape[1::-1]), _grey(rgb, rgb.shape[1::-1])
    return cv2.imencode(".png", np.dstack([stored, live, stored]))[1].tobytes()


def _decode(view: bytes) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(view, np.uint8), cv2.IMREAD_GRAYSCALE)


def _grey(rgb: np.ndarray, size: Sequence[int]) -> np.ndarray:
    return cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)


def _edges(grey: np.ndarray) -> np.ndarray:
    """Complex, of length 1 along an edge's normal, and 0 away from edges."""
    levelled = grey.astype(np.float32) * (128 / max(float(grey.mean()), 1))
    gradient = cv2.Sobel(levelled, -1, 1, 0) + 1j * cv2.Sobel(levelled, -1, 0, 1)
    return np.where(np.abs(gradient) > _EDGE, gradient / np.maximum(np.abs(gradient), _EDGE), 0)
