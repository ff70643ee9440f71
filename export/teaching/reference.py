"""Setting up `detect` from the frames that the user pointed at, and a few more for the background."""

from collections.abc import Sequence

import numpy as np

from ocr_rt.engines.graphs import Files
from ocr_rt.perception.appearance import Appearance
from ocr_rt.perception.colour import colours
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.image import Image
from ocr_rt.perception.references import References
from ocr_rt.perception.sam import Sam
from ocr_rt.perception.slots import masks_of
from ocr_rt.terminal.output import progress

from .background import fit_background
from .prompts import Prompt, segment


def make_detector(
    files: Files, image: Image, pointed: Sequence[tuple[np.ndarray, Sequence[Prompt]]], others: Sequence[np.ndarray]
) -> tuple[Detect, list[np.ndarray]]:
    """The detector, and the labels of each frame in `pointed`. The first is the reference, with every object."""
    sam, appearance = Sam(files, image), Appearance(files, image)
    slots = {prompt.name: slot for slot, prompt in enumerate(pointed[0][1], 1)}
    labels, features, hues = (list[np.ndarray]() for _ in range(3))
    for rgb, prompts in progress(pointed, "Segmenting with SAM", len(pointed)):
        image.show(rgb)
        sam.look()
        appearance.look()
        slot_of = np.array([0, *(slots[prompt.name] for prompt in prompts)], np.uint8)
        labels.append(slot_of[segment(sam, prompts, image.height, image.width)])
        masks = masks_of(labels[-1], len(slots))
        shown = np.reshape(masks.any(axis=(1, 2)), (-1, 1))
        for views, view in (features, appearance.pool(masks)), (hues, colours(rgb, masks)):
            views.append(np.where(shown, view, views[0]) if views else view)

    keys, attention = [], []
    for frame in progress([*others, pointed[0][0]], "Finding the background", len(others) + 1):
        image.show(frame)
        appearance.look()
        keys.append(np.concatenate(appearance.cells("keys")))
        attention.append(appearance.cells("attention").flatten())
    cover = appearance.cover(masks_of(labels[0], len(slots))).reshape(len(slots), -1)
    background = fit_background(np.stack(keys), np.stack(attention), cover)
    references = References(np.stack(features, axis=1), np.stack(hues, axis=1), *background)
    return Detect(image, sam, appearance, references), labels
