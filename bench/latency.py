"""`python -m bench.latency`: the time from pixels in memory to an action, by stage."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.control.meter import Meter
from ocr_rt.control.report import summarise
from ocr_rt.episodes.source import open_source
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.plan.manifest import Manifest
from ocr_rt.policy import columns
from ocr_rt.policy.columns import IMAGES, TASK
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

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
        seconds = time.perf_counter() - began
        meter.add(pipeline.trace(), seconds)
    report = meter.report("none", None, 0)
    print(json.dumps(report, indent=2) if as_json else summarise(report))


def answer(pipeline: Pipeline, frame: Frame) -> None:
    """All that the plan does for a frame."""
    manifest = pipeline.manifest
    if not manifest.can_act:
        pipeline.look(dict.fromkeys(manifest.perception.cameras, frame))
        return
    policy = manifest.require_policy()
    words, cameras = next(iter(policy.instructions), ""), manifest.perception.cameras
    ranges = policy.action_space.vectors
    if ranges and not policy.action_space.tool:
        images = {IMAGES + camera: frame.rgb for camera in cameras}
        pipeline.infer(images | {columns.STATE: ranges.state_low, TASK: words})
    elif policy.undeclared:
        pipeline.look(dict.fromkeys(cameras, frame))
    else:
        pipeline.act(Observation(dict.fromkeys(cameras, frame), STATE, words))


def _frames(manifest: Manifest, source: Path | None, count: int) -> tuple[Iterator[Frame], int]:
    if source:
        video = open_source(source).first
        return video.frames_at(numbers := range(min(count, video.frames))), len(numbers)
    from .simulated import episodes, task_of

    demonstrations = episodes(task_of(manifest), "new layouts", count, seed=0)
    return islice((frame for episode in demonstrations for frame, _ in episode), count), count


if __name__ == "__main__":
    main_of(latency)
