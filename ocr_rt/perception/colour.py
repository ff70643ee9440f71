"""A mask's colours. DINOv2's patches are too coarse for small things, and nearly blind to hue."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

_BINS = (8, 12, 12)  # of L, a and b
_RANGES = [0, 256, 0, 256, 0, 256]
# Finest near grey, where most things are: a and b are spread by a square root before they are binned.
_CHROMA = np.arange(256) - 128.0
_SPREAD = np.clip(128 + np.sign(_CHROMA) * np.sqrt(np.abs(_CHROMA) * 200), 0, 255)
_TABLE = np.dstack([np.arange(256), _SPREAD, _SPREAD]).astype(np.uint8)


def colours(rgb: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """A unit vector (N, C) for each of masks, bool (N, h, w), which span the frame; zero for an empty one.

    It is the square root of a blurred histogram, so distances between vectors are Hellinger's.
    """
    small = cv2.resize(rgb, masks.shape[:0:-1], interpolation=cv2.INTER_AREA)
    lab = cv2.LUT(cv2.cvtColor(small, cv2.COLOR_RGB2Lab), _TABLE)
    vectors = np.zeros((len(masks), np.prod(_BINS)), np.float32)
    for vector, mask in zip(vectors, masks, strict=True):
        if mask.any():
            counts = gaussian_filter(cv2.calcHist([lab], [0, 1, 2], mask.view(np.uint8), _BINS, _RANGES), 0.6).ravel()
            vector[:] = np.sqrt(counts / counts.sum())
    return vectors
