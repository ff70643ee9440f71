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
    files: Files,
    image: Image,
    names: Sequence[str],
    pointed: Sequence[tuple[np.ndarray, Sequence[Prompt]]],
    others: Sequence[np.ndarray],
) -> tuple[Detect, list[np.ndarray]]:
    """The detector, and the labels of each frame in `pointed`. Each object is in at least one of them."""
    sam, appearance = Sam(files, image), Appearance(files, image)
    labels, shown, features, hues = (list[np.ndarray]() for _ in range(4))
    for rgb, prompts in progress(pointed, "Segmenting with SAM", len(pointed)):
        image.show(rgb)
        sam.look()
        appearance.look()
        slot_of = np.array([0, *(names.index(prompt.name) + 1 for prompt in prompts)], np.uint8)
        labels.append(slot_of[segment(sam, prompts, image.height, image.width)])
        masks = masks_of(labels[-1], len(names))
        shown.append(masks.any(axis=(1, 2)))
        features.append(appearance.pool(masks))
        hues.append(colours(rgb, masks))
    first_shown = np.argmax(shown, axis=0)

    keys, attention, introducing = [], [], np.unique(first_shown)
    frames = [*others, *(pointed[index][0] for index in introducing)]
    for frame in progress(frames, "Finding the background", len(frames)):
        image.show(frame)
        appearance.look()
        keys.append(np.concatenate(appearance.cells("keys")))
        attention.append(appearance.cells("attention").flatten())
    covers = [appearance.cover(labels[index][None] == slot).ravel() for slot, index in enumerate(first_shown, 1)]
    shown_in = len(others) + np.searchsorted(introducing, first_shown)
    background = fit_background(np.stack(keys), np.stack(attention), np.stack(covers), shown_in)

    # Each object has a view for each frame. Where it was not pointed at, its first stands in.
    views = np.where(shown, np.arange(len(pointed))[:, None], first_shown).T, np.arange(len(names))[:, None]
    references = References(np.stack(features)[views], np.stack(hues)[views], *background)
    return Detect(image, sam, appearance, references), labels
