"""`python -m bench.latency`: the time from pixels in memory to an action, by stage."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from ocr_rt import cli
from ocr_rt.control.meter import Meter, summarise
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.manifest import Manifest
from ocr_rt.observation import Frame, Observation, RobotState
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan import read_plan
from ocr_rt.terminal import progress

from .stock import StockDescriber

_WARM_UP = 2  # frames
_STATE = RobotState(Pose.from_vector([0.4, 0, 0.3, 1, 0, 0, 0]), 0.08, False)  # a policy's time is the same for any


def latency(
    engine: cli.Engine,
    source: Annotated[Path | None, Option(help="A video or a recording. Default: the plan's simulator.")] = None,
    frames: Annotated[int, Option(min=1, help="How many, spread over the source's first episode.")] = 100,
    stock: Annotated[bool, Option("--stock", help="Time the stock stack too, on the same frames.")] = False,
    backend: cli.Backend = None,
    as_json: cli.Json = False,
) -> None:
    """Time a plan by stage, with frames back to back."""
    report = measure(engine, source, frames, stock, backend)
    text = summarise(report)
    if stock:
        text += f"\nThe stock stack, with our locator as its segmenter: median {report['stock_ms']:.1f} ms."
    print(json.dumps(report, indent=2) if as_json else text)


def measure(engine: Path, source: Path | None, count: int, stock: bool, backend: str | None = None) -> dict[str, Any]:
    pipeline = Pipeline(read_plan(engine), backend)
    manifest = pipeline.manifest
    rival = StockDescriber(len(manifest.perception.objects)) if stock else None
    frames, meter, rival_ms = _frames(manifest, source, count), Meter(pipeline), []
    sequence = frames[:1] * _WARM_UP + frames
    for index, rgb in progress(enumerate(sequence), "Timing", len(sequence)):
        began = time.perf_counter()
        if manifest.can_act:
            pipeline.act(Observation({manifest.perception.camera: Frame(rgb)}, _STATE))
        else:
            pipeline.encode(rgb)
        if index >= _WARM_UP:
            meter.add(time.perf_counter() - began)
        if rival and pipeline.slots:  # frame by frame in turn, so that both see the same drift in the machine's speed
            masks, began = pipeline.slots.masks, time.perf_counter()
            rival(rgb, masks)
            rival_ms.append(1000 * (time.perf_counter() - began + pipeline.stage_seconds["locate"]))
    report = meter.report("none", None, 0)
    return report | ({"stock_ms": round(float(np.median(rival_ms[_WARM_UP:])), 3)} if rival else {})


def _frames(manifest: Manifest, source: Path | None, count: int) -> list[np.ndarray]:
    if source:
        video = open_source(source).first
        return list(video.read(range(0, video.frames, max(1, video.frames // count))[:count]))
    if not (manifest.rig and manifest.rig.sim_task):
        raise UsageError("This plan was not made in simulation. Give it frames with --source FILE.")
    from ocr_rt.sim.world import EVALUATION, World

    with closing(World(manifest.rig.sim_task, manifest.perception.camera)) as world:
        frames = []
        for layout in range(count):
            world.reset(EVALUATION, 0, layout)
            frames.append(world.camera.newest().rgb)
        return frames


if __name__ == "__main__":
    cli.main_of(latency)
