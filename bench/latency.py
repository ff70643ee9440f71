"""`python -m bench.latency`: the time from pixels in memory to an action, by stage."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.control.meter import Meter, summarise
from ocr_rt.episodes.source import open_source
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState
from ocr_rt.pipeline import Pipeline, require_policy
from ocr_rt.plan.archive import read_plan
from ocr_rt.plan.manifest import Manifest
from ocr_rt.terminal.output import progress

STATE = RobotState(Pose.from_vector([0.4, 0, 0.3, 1, 0, 0, 0]), 0.08, False)  # a policy's time is the same for any


def latency(
    engine: cli.Engine,
    source: Annotated[Path | None, Option(help="A video or a recording. Default: the plan's simulator.")] = None,
    frames: Annotated[int, Option(min=1, help="How many at most, one after another.")] = 450,
    backend: cli.Backend = None,
    exact: cli.Exact = False,
    as_json: cli.Json = False,
) -> None:
    """Time a plan by stage, with frames back to back."""
    pipeline = Pipeline(read_plan(engine), backend, exact)
    manifest, meter = pipeline.manifest, Meter(pipeline)
    clip, count = _frames(manifest, source, frames)
    for frame in progress(clip, "Timing", count):
        began = time.perf_counter()
        answer(pipeline, frame)
        meter.add(time.perf_counter() - began)
    report = meter.report("none", None, 0)
    print(json.dumps(report, indent=2) if as_json else summarise(report))


def answer(pipeline: Pipeline, frame: Frame) -> None:
    """All that the plan does for a frame."""
    if pipeline.manifest.can_act:
        words = next(iter(require_policy(pipeline.manifest)[0].instructions), "")
        pipeline.act(Observation(dict.fromkeys(pipeline.manifest.perception.cameras, frame), STATE, words))
    else:
        pipeline.encode(frame.rgb, time=frame.time)


def _frames(manifest: Manifest, source: Path | None, count: int) -> tuple[Iterator[Frame], int]:
    if source:
        video = open_source(source).first
        return video.frames_at(numbers := range(min(count, video.frames))), len(numbers)
    from .simulated import episodes, task_of

    demonstrations = episodes(task_of(manifest), "new layouts", count, seed=0)
    return islice((frame for episode in demonstrations for frame, _ in episode), count), count


if __name__ == "__main__":
    cli.main_of(latency)
