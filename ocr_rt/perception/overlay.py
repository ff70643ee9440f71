"""Drawing slots on a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

COLOURS = [(255, 70, 160), (60, 230, 120), (60, 170, 255), (255, 200, 40), (190, 110, 255), (40, 230, 230)]


def draw(rgb: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """A copy of rgb with each object tinted, outlined and named."""
    picture = rgb.copy()
    for index, name in enumerate(names):
        mask, colour = (labels == index + 1).view(np.uint8), COLOURS[index % len(COLOURS)]
        x, y, width, height = cv2.boundingRect(mask)
        if not width:
            continue
        region, inside = picture[y : y + height, x : x + width], mask[y : y + height, x : x + width]
        cv2.copyTo(cv2.add(cv2.convertScaleAbs(region, alpha=0.65), tuple(0.35 * c for c in colour)), inside, region)
        cv2.drawContours(region, cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, colour, 1)
        cv2.putText(picture, name, (x, max(y - 5, 12)), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return picture
