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
        self,
        videos: Sequence[Footage],
        frame: int,
        prompts: Sequence[Prompt],
        fixed: Fixed,
        sam: Path,
        found: Fixed | None = None,
    ) -> None:
        """`prompts` point into that `frame` of the first video. `found` are the detector's, in the others."""
        found = found or {}
        self._videos, self._frame, first = videos, frame, videos[0]
        say("Finding the objects in the reference frame.")
        self._graphs = {**sam_graphs(sam, first.height, first.width), **dino_graph(first.height, first.width)}
        places = [((first, frame), prompts), *fixed.items(), *found.items()]
        pointed = [(next(video.read([number])), some) for (video, number), some in places]
        image = Image(teaching_backend(), first.height, first.width)
        self.detect, labels = make_detector(self._graphs, image, pointed, sample_frames(videos, _BACKGROUND_FRAMES))
        for ((_, number), _), each in zip(places[: 1 + len(fixed)], labels, strict=False):
            for prompt, (x0, y0, x1, y1) in zip(prompts, measure(each, len(prompts))[0].astype(int), strict=True):
                if x1:
                    say(f"  {prompt.name} in frame {number}: x {x0} to {x1}, y {y0} to {y1}")
        self._reference, self._fixed = labels[0], dict(zip(fixed, labels[1:], strict=False))
        self._found = dict(zip(found, labels[1 + len(fixed) :], strict=True))
        fixes = [(video.checksum, number, some) for (video, number), some in places[1:]]
        pixels = [(prompt.pixels, prompt.parts) if prompt.parts else prompt.pixels for prompt in prompts]
        self._key = fingerprint(pixels, checksum(pointed[0][0].tobytes()), file_checksum(sam), *fixes)

    def label(self, frames: int, cluster: Cluster | None = None) -> list[Example]:
        labeller = Labeller(self.files("track"), self._reference, self._fixed, self._found, self._key, self.detect)
        return labeller.label(schedule(self._videos, self._frame, frames, self._fixed), cluster or Cluster())

    def files(self, locator: str) -> Files:
        """What a plan needs to run `detect` or `track` itself."""
        return {**self._graphs, **self.detect.references.pack(), **(_tracker_files() if locator == "track" else {})}


def _tracker_files() -> Files:
    return {
        sam2.CONFIG: download(TRACKER, "config.json").read_bytes(),
        sam2.WEIGHTS: download(TRACKER).read_bytes(),
    }
