"""`python -m bench.stillness`: whether a still object's points stay put while a phone moves round it."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
from scipy.spatial import KDTree
from typer import Option

import ocr_rt
from ocr_rt import cli
from ocr_rt.episodes.source import evenly, open_source
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

from .table import table


def stillness(
    engine: cli.Engine,
    source: Annotated[Path, Option(help="A Record3D recording in which the plan's objects lie still.")],
    frames: Annotated[int, Option(min=2, help="How many, at even steps.")] = 12,
    as_json: cli.Json = False,
) -> None:
    """Each frame's cloud is made afresh, and compared with the first's: in the world's frame, and in the camera's."""
    pipeline, footage, seen = ocr_rt.load(engine), open_source(source).first, []
    numbers, spec = evenly(footage.frames, frames), pipeline.manifest.perception
    for frame in progress(footage.with_depth(numbers), "Lifting", len(numbers)):
        assert frame.base_from_camera is not None
        pipeline.reset()
        seen.append((pipeline.points({spec.cameras[0]: frame}), frame.base_from_camera))
    rows = {}
    for index, name in enumerate(spec.objects):
        world = [(cloud[index, :, :3], pose) for cloud, pose in seen if cloud[index, 0, 3]]
        local = [pose.undo(points) for points, pose in world]
        rows[name] = {"frames": len(world)}
        for label, clouds in ("world", [points for points, _ in world]), ("camera", local):
            apart = [1000 * np.median(KDTree(clouds[0]).query(cloud)[0]) for cloud in clouds[1:]] or [0]
            for word, figure in ("median", np.median(apart)), ("worst", max(apart)):
                rows[name][f"{word} mm, in the {label}'s frame"] = round(figure)
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(stillness)
