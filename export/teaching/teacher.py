"""The foundation models, set up for one task: they find its objects and label frames."""

from collections.abc import Sequence
from pathlib import Path

from ocr_rt.engines.graphs import Files
from ocr_rt.episodes.cluster import Cluster
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import sample_frames
from ocr_rt.perception import sam2
from ocr_rt.perception.image import Image
from ocr_rt.perception.slots import measure
from ocr_rt.storage.checksums import checksum, file_checksum, fingerprint
from ocr_rt.terminal.output import say

from ..models.weights import download
from ..pretrained_graphs import dino_graph, sam_graphs
from .fixes import Fixed
from .labelling import Example, Labeller, teaching_backend
from .prompts import Prompt
from .reference import make_detector
from .schedule import schedule

TRACKER = "facebook/sam2.1-hiera-tiny"
_BACKGROUND_FRAMES = 7


class Teacher:
    def __init__(
        self, videos: Sequence[Footage], prompts: Sequence[Prompt], fixed: Fixed, sam: Path, found: Fixed | None = None
    ) -> None:
        """`prompts` point into the first video, and the first one's frame is the reference. `found` are the
        detector's, in the other videos."""
        self._videos, self._frame, first = videos, prompts[0].frame, videos[0]
        names, fixed, found = [prompt.name for prompt in prompts], dict(fixed), found or {}
        for prompt in (each for each in prompts if each.frame != self._frame):
            fixed[first, prompt.frame] = _with(prompt, fixed.get((first, prompt.frame), ()))
        prompts = [each for each in prompts if each.frame == self._frame]

        say("Finding the objects in the reference frame.")
        self._graphs = {**sam_graphs(sam, first.height, first.width), **dino_graph(first.height, first.width)}
        places = [((first, self._frame), prompts), *fixed.items(), *found.items()]
        pointed = [(next(video.read([number])), some) for (video, number), some in places]
        image, others = Image(teaching_backend(), first.height, first.width), sample_frames(videos, _BACKGROUND_FRAMES)
        self.detect, labels = make_detector(self._graphs, image, names, pointed, others)
        for ((_, number), _), each in zip(places[: 1 + len(fixed)], labels, strict=False):
            for name, (x0, y0, x1, y1) in zip(names, measure(each, len(names))[0].astype(int), strict=True):
                if x1:
                    say(f"  {name} in frame {number}: x {x0} to {x1}, y {y0} to {y1}")
        self._reference, self._fixed = labels[0], dict(zip(fixed, labels[1:], strict=False))
        self._found = dict(zip(found, labels[1 + len(fixed) :], strict=True))
        fixes = [(video.checksum, number, some) for (video, number), some in places[1:]]
        pixels = [(names.index(prompt.name), prompt.pixels, prompt.parts) for prompt in prompts]
        self._key = fingerprint(pixels, checksum(pointed[0][0].tobytes()), file_checksum(sam), *fixes)

    def label(self, frames: int, cluster: Cluster | None = None) -> list[Example]:
        labeller = Labeller(self.files("track"), self._reference, self._fixed, self._found, self._key, self.detect)
        return labeller.label(schedule(self._videos, self._frame, frames, self._fixed), cluster or Cluster())

    def files(self, locator: str) -> Files:
        """What a plan needs to run `detect` or `track` itself."""
        return {**self._graphs, **self.detect.references.pack(), **(_tracker_files() if locator == "track" else {})}


def _with(prompt: Prompt, fixes: Sequence[Prompt]) -> Sequence[Prompt]:
    """A fix of the same object overrules it."""
    return fixes if any(fix.name == prompt.name for fix in fixes) else [*fixes, prompt]


def _tracker_files() -> Files:
    return {
        sam2.CONFIG: download(TRACKER, "config.json").read_bytes(),
        sam2.WEIGHTS: download(TRACKER).read_bytes(),
    }
