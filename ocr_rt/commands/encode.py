"""`ocr-rt encode`: a source's slots, as files."""

import time
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.control.meter import Meter, write_report
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.video import PREVIEW, Video, write_video
from ocr_rt.errors import UsageError
from ocr_rt.perception.overlay import draw
from ocr_rt.pipeline import Pipeline, require_view
from ocr_rt.plan import read_plan
from ocr_rt.terminal import progress, say

_FIELDS = ("scene", "what", "boxes", "visible")


def encode(
    path: Path, engine: Path, output: Path, every: int = 1, backend: str | None = None, exact: bool = False
) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} exists and is not an empty folder. Choose a new one, so that nothing is replaced.")
    plan, source = read_plan(engine), open_source(path)
    require_view(plan.manifest.perception, source.first.width, source.first.height, str(path))
    pipeline = Pipeline(plan, backend, exact)
    several = source.recording is not None and source.recording.episodes > 1
    for index, video in source.episodes.items():
        folder = output / f"episode_{index:06d}" if several else output
        _encode_episode(video, pipeline, folder, every, f"Encoding episode {index}")
    say(f"Wrote {output}.")


def _encode_episode(video: Video, pipeline: Pipeline, folder: Path, every: int, label: str) -> None:
    (folder / "masks").mkdir(parents=True)
    pipeline.reset()
    numbers, meter = range(0, video.frames, every), Meter(pipeline)
    columns: dict[str, list[np.ndarray]] = {field: [] for field in _FIELDS}
    with write_video(folder / "overlay.mp4", video.fps / every, PREVIEW) as overlay:
        for number, frame in progress(zip(numbers, video.frames_at(numbers), strict=True), label, len(numbers)):
            began = time.perf_counter()
            slots = pipeline.encode(frame.rgb, time=frame.time)
            meter.add(time.perf_counter() - began)
            (folder / "masks" / f"{number:06d}.png").write_bytes(cv2.imencode(".png", slots.labels)[1])
            overlay.add(draw(frame.rgb, slots.labels, slots.names))
            for field, column in columns.items():
                column.append(getattr(slots, field))
    arrays = {field: np.stack(column) for field, column in columns.items()}
    np.savez(folder / "slots.npz", allow_pickle=False, frame=np.array(numbers), **arrays)
    names = pipeline.manifest.perception.objects
    seen = dict(zip(names, arrays["visible"].sum(axis=0).tolist(), strict=True))
    write_report(folder / "report.json", meter.report("none", None, 0) | {"objects": names, "visible_frames": seen})
