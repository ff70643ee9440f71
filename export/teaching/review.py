"""Judging the student on frames that it did not learn from, against SAM's labels."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ocr_rt.engines.graphs import Files
from ocr_rt.engines.select import open_backend
from ocr_rt.episodes.footage import Footage
from ocr_rt.perception.distilled import Distilled
from ocr_rt.perception.image import Image
from ocr_rt.perception.overlay import draw
from ocr_rt.plan.measures import confusion, overlaps

from .labelling import Example

GOOD, FOUND = 0.7, 0.5  # IoU: an object's mean, and in one frame
_MOST_MISSED = 0.2  # of the frames that show an object
_PERIOD, _HELD = 20, (5, 6)  # pairs, so that each is further from the frames that are taught
_SHOWN, _TILE_WIDTH, _TICK = 8, 480, 100
_BADLY = " It is LEARNED BADLY: add a fix, or an episode that shows it larger and from more sides."


def hold_back(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Those to teach, and a tenth to judge by. A fixed frame is always taught, and so is an object's first."""
    taught, held, seen = list[Example](), list[Example](), {0}
    for index, example in enumerate(examples):
        shown = set(np.unique(example.labels))
        (held if index % _PERIOD in _HELD and shown <= seen and not example.fixed else taught).append(example)
        seen |= shown
    return taught, held


class Review:
    def __init__(self, files: Files, names: Sequence[str], held: Sequence[Example], fixed: Sequence[Example]) -> None:
        self._names, self._held, self._examples = names, len(held), [*held, *fixed]
        self._found = locate_all(files, [example.rgb for example in self._examples])
        self._ious = agreement(self._found, self._examples, len(names))

    def verdict(self, episodes: Mapping[str, Footage]) -> str:
        lines = [f"Agreement with SAM on {self._held} frames that were held back:"]
        for name, column in zip(self._names, self._ious[: self._held].T, strict=True):
            if not len(ious := column[~np.isnan(column)]):
                lines.append(f"  {name}: NOT JUDGED, since none of them has its label.")
                continue
            missed = ious < FOUND
            bad = ious.mean() < GOOD or missed.mean() > _MOST_MISSED
            lines.append(
                f"  {name}: IoU {ious.mean():.2f}, wrong in {missed.sum()} of {len(ious)}." + (_BADLY if bad else "")
            )
        for example, row in zip(self._examples[self._held :], self._ious[self._held :], strict=True):
            for slot in example.fixed:
                word = "learned" if row[slot] >= FOUND else "NOT LEARNED"
                lines.append(
                    f"The fix of {self._names[slot]} {_place(example, episodes)} is {word}: IoU {row[slot]:.2f}."
                )
        return "\n".join(lines)

    def contact_sheet(self, episodes: Mapping[str, Footage]) -> bytes:
        """A JPEG of the worst frames: SAM's labels beside the student's, with rulers in the source's pixels."""
        worst, pairs = np.fmin.reduce(self._ious, axis=1), []
        for index in np.argsort(worst, kind="stable")[:_SHOWN]:
            example = self._examples[index]
            place = _place(example, episodes)
            captions = f"{place} SAM", f"{place} student, worst IoU {worst[index]:.2f}"
            both = zip((example.labels, self._found[index]), captions, strict=True)
            pairs.append(np.hstack([self._tile(example, labels, caption) for labels, caption in both]))
        pairs = pairs or [np.zeros((_TICK, 2 * _TILE_WIDTH, 3), np.uint8)]
        pairs += [np.zeros_like(pairs[0])] * (len(pairs) % 2)
        sheet = np.vstack([np.hstack(row) for row in zip(pairs[::2], pairs[1::2], strict=True)])
        return cv2.imencode(".jpg", sheet[..., ::-1])[1].tobytes()

    def _tile(self, example: Example, labels: np.ndarray, caption: str) -> np.ndarray:
        video, first = example.video, self._examples[0].video
        size = _TILE_WIDTH, max(1, round(_TILE_WIDTH * first.height / first.width))
        labels = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
        tile, scale = draw(cv2.resize(example.rgb, size), labels, self._names), _TILE_WIDTH / video.width
        step = _TICK * max(1, round(video.width / 640))
        marks = [(f"|{x}", x * scale, 10.0) for x in range(step, video.width, step)]
        marks += [(f"_{y}", 0, y * size[1] / video.height) for y in range(step, video.height, step)]
        for text, x, y in *marks, (caption, 40, size[1] - 6):
            cv2.putText(tile, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 0), 1, cv2.LINE_AA)
        return tile


def _place(example: Example, episodes: Mapping[str, Footage]) -> str:
    """As --fix takes it."""
    return f"@{next(name for name, video in episodes.items() if video == example.video)}:{example.frame}"


def locate_all(files: Files, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The student's labels."""
    student = Distilled(files, image := Image(open_backend("openvino"), 1, 1))
    return [image.labelled(rgb, student.locate) for rgb in frames]


def agreement(found: Sequence[np.ndarray], examples: Sequence[Example], objects: int) -> np.ndarray:
    """IoU (T, k); NaN where an example has no label for the object, and so says nothing about it."""
    shared, either = overlaps(confusion(zip(found, (example.labels for example in examples), strict=True), objects))
    labelled = np.array([example.shows(objects) for example in examples], bool).reshape(shared.shape)
    return np.where(labelled, shared / np.maximum(either, 1), np.nan)
