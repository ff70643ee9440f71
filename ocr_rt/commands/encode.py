"""`ocr-rt encode`: a source's slots, as files."""

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.control.meter import Meter
from ocr_rt.control.report import write_report
from ocr_rt.episodes.cluster import open_cluster
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.video import PREVIEW, write_video
from ocr_rt.errors import SourceError
from ocr_rt.perception.overlay import draw
from ocr_rt.perception.spec import require_view
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.storage.files import require_new_folder
from ocr_rt.terminal.output import progress, say

_FIELDS = ("scene", "what", "boxes", "visible")


def encode(
    path: Path,
    engine: Path,
    output: Path,
    every: int = 1,
    backend: str | None = None,
    exact: bool = False,
    cameras: Sequence[str] = (),
    ray: str | None = None,
) -> None:
    require_new_folder(output)
    taught = read_plan(engine).manifest.perception
    cameras = cameras or taught.cameras
    source, jobs = open_source(path.absolute(), cameras), []
    views = [camera if camera in taught.cameras else taught.cameras[0] for camera in cameras]
    for index, episode in source.episodes.items():
        for view, (camera, footage) in zip(views, episode.views.items(), strict=True):
            require_view(taught, view, footage.width, footage.height, str(footage.path))
            folder = output.absolute()
            if source.catalogue.total > 1:
                folder /= f"episode_{index:06d}"
            if len(episode.views) > 1:
                folder /= Path(camera).name
            jobs.append((footage, view, folder))
    frames, failed = sum(len(range(0, footage.frames, every)) for footage, *_ in jobs), 0
    with open_cluster(ray) as cluster:
        results = cluster.spread(_Encoder(engine.absolute(), backend, exact, every), jobs)
        for fault in filter(None, progress(results, "Encoding", frames)):
            failed += 1
            if failed == len(jobs):
                raise SourceError(fault)
            say(f"Leaving out an episode. {fault}")
    say(f"Wrote {output}.")


@dataclass(frozen=True)
class _Encoder:
    engine: Path
    backend: str | None
    exact: bool
    every: int

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(read_plan(self.engine), self.backend, self.exact, describes=True)

    def __call__(self, job: tuple[Footage, str, Path]) -> Iterator[str]:
        """An empty string for each frame; then, if the footage is damaged, how."""
        footage, camera, folder = job
        try:
            yield from self._encode(footage, camera, folder)
        except SourceError as error:
            shutil.rmtree(folder / "masks")
            yield str(error)

    def _encode(self, footage: Footage, camera: str, folder: Path) -> Iterator[str]:
        pipeline, numbers = self._pipeline, range(0, footage.frames, self.every)
        (folder / "masks").mkdir(parents=True, exist_ok=True)
        for partial in folder.glob(".*.partial"):  # of a worker that died on this episode
            partial.unlink()
        pipeline.reset()
        meter, columns = Meter(pipeline), {field: list[np.ndarray]() for field in _FIELDS}
        with write_video(folder / "overlay.mp4", footage.fps / self.every, PREVIEW) as overlay:
            for number, frame in zip(numbers, footage.frames_at(numbers), strict=True):
                began = time.perf_counter()
                slots = pipeline.encode(frame.rgb, time=frame.time, camera=camera)
                latency = time.perf_counter() - began
                meter.add(pipeline.trace(), latency)
                (folder / "masks" / f"{number:06d}.png").write_bytes(cv2.imencode(".png", slots.labels)[1])
                overlay.add(draw(frame.rgb, slots.labels, slots.names))
                for field, column in columns.items():
                    column.append(getattr(slots, field))
                yield ""
        arrays = {field: np.stack(column) for field, column in columns.items()}
        np.savez(folder / "slots.npz", allow_pickle=False, frame=np.array(numbers), **arrays)
        names = pipeline.manifest.perception.objects
        seen = dict(zip(names, arrays["visible"].sum(axis=0).tolist(), strict=True))
        write_report(folder / "report.json", meter.report("none", None, 0) | {"objects": names, "visible_frames": seen})
