"""`python -m bench.accuracy`: how right a plan's masks are, on episodes that it was not taught from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from typer import Option

from ocr_rt import cli
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import UsageError
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.plan.measures import confusion, overlaps
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

from .table import table

if TYPE_CHECKING:
    from ocr_rt.export.teaching.teacher import Teacher

Scores = dict[str, Any]


def accuracy(
    engine: cli.Engine,
    source: Annotated[Path | None, Option(help="Real footage, judged by SAM's labels. Default: the simulator.")] = None,
    objects: Annotated[list[str] | None, Option("--object", help="As for teach, on the source's first frame.")] = None,
    labels: Annotated[int, Option(min=2, help="Frames of the source to judge.")] = 60,
    episodes: cli.Episodes = 10,
    seed: cli.Seed = 0,
    as_json: cli.Json = False,
) -> None:
    """Score a plan's masks against the simulator's, or against SAM's on real footage."""
    pipeline = Pipeline(read_plan(engine))
    rows = against_sam(pipeline, source, objects or [], labels) if source else in_simulation(pipeline, episodes, seed)
    print(json.dumps(rows, indent=2) if as_json else table(rows))


def in_simulation(pipeline: Pipeline, count: int, seed: int) -> dict[str, Scores]:
    from .simulated import CHANGES, episodes, task_of

    manifest, rows = pipeline.manifest, {}
    for condition in CHANGES:
        tables = []
        for episode in progress(episodes(task_of(manifest), condition, count, seed), condition, count):
            pipeline.reset()
            pairs = ((truth, pipeline.locate(frame.rgb)) for frame, truth in episode)
            tables.append(confusion(pairs, len(manifest.perception.objects)))
        rows[condition] = score(np.concatenate(tables))
    return rows


def score(tables: np.ndarray) -> Scores:
    """From each frame's pixel counts (T, true label, found label)."""
    objects, (shared, either) = np.arange(1, tables.shape[1]), overlaps(tables)
    shown, reported = tables.sum(axis=2)[:, 1:] > 0, tables.sum(axis=1)[:, 1:] > 0
    voted = tables[:, 1:].argmax(axis=2) == objects  # the paper's measure: most of an object's pixels have its slot
    return {
        "frames": len(tables),
        "slots right": float((voted | ~shown).all(axis=1).mean()),
        "foreground ARI": float(np.mean([adjusted_rand_index(each[1:]) for each in tables[shown.sum(axis=1) > 1]])),
        "mean IoU": float((shared[shown] / either[shown]).mean()),
        "hidden": int((~shown).sum()),
        "hidden but reported": int((reported & ~shown).sum()),
    }


def adjusted_rand_index(counts: np.ndarray) -> float:
    def pairs(values: np.ndarray) -> float:
        return float((values * (values - 1.0)).sum() / 2)

    rows, columns = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    expected = rows * columns / pairs(counts.sum())
    return (pairs(counts) - expected) / ((rows + columns) / 2 - expected)


def against_sam(pipeline: Pipeline, path: Path, objects: Sequence[str], labels: int) -> dict[str, Scores]:
    """The reference is model-labelled, as in `teach`. Frames in which SAM has no label for an object do not count."""
    from ocr_rt.export.teaching.review import FOUND, agreement

    names = pipeline.manifest.perception.objects
    examples = open_teacher(open_source(path).first, names, objects).label(labels)
    ious = agreement([pipeline.locate(example.rgb) for example in examples], examples, len(names))
    judged = [column[~np.isnan(column)] for column in ious.T]
    return {
        name: {"frames": len(some), "mean IoU": float(some.mean()), "right": float((some >= FOUND).mean())}
        for name, some in zip(names, judged, strict=True)
    }


def open_teacher(video: Footage, names: Sequence[str], objects: Sequence[str]) -> "Teacher":
    """For a plan's objects, pointed at in the video's first frame."""
    from ocr_rt.export.models.sam import find_sam
    from ocr_rt.export.teaching.prompts import parse_prompts
    from ocr_rt.export.teaching.teacher import Teacher

    prompts = {prompt.name: prompt for prompt in parse_prompts(objects, video.width, video.height)}
    if missing := [name for name in names if name not in prompts]:
        raise UsageError(f"Give an --object for each of the plan's objects. Missing: {', '.join(missing)}.")
    return Teacher([video], [prompts[name] for name in names], {}, find_sam("vit-b"))


if __name__ == "__main__":
    main_of(accuracy)
