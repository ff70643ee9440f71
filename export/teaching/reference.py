"""Setting up `detect` from one frame that the user pointed at, and a few more for the background."""

from collections.abc import Iterable, Sequence

import numpy as np

from ocr_rt.perception.appearance import Appearance
from ocr_rt.perception.colour import colours
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.image import Image
from ocr_rt.perception.references import References
from ocr_rt.perception.sam import Sam
from ocr_rt.perception.slots import masks_of
from ocr_rt.plan import Files

from .background import fit_background
from .prompts import Prompt, segment


def make_detector(
    files: Files, image: Image, rgb: np.ndarray, prompts: Sequence[Prompt], others: Iterable[np.ndarray]
) -> tuple[Detect, np.ndarray]:
    """The detector, and the labels of the reference frame `rgb`."""
    sam, appearance = Sam(files, image), Appearance(files, image)
    image.show(rgb)
    sam.look()
    labels = segment(sam, prompts, image.height, image.width)
    masks = masks_of(labels, len(prompts))

    keys, attention = [], []
    for frame in (*others, rgb):
        image.show(frame)
        appearance.look()
        keys.append(np.concatenate(appearance.cells("keys")))
        attention.append(appearance.cells("attention").flatten())
    background = fit_background(np.stack(keys), np.stack(attention), appearance.cover(masks).reshape(len(masks), -1))
    return Detect(image, sam, appearance, References(appearance.pool(masks), colours(rgb, masks), *background)), labels
