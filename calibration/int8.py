"""`ocr-rt calibrate int8`: INT8 forms of a plan's networks, kept only where they pass the check against FP32."""

from pathlib import Path

from ocr_rt.engines.graphs import graph_file
from ocr_rt.episodes.source import open_source, sample_frames
from ocr_rt.export.quantise import quantise
from ocr_rt.perception.image import IMAGENET
from ocr_rt.perception.spec import require_view
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, updating
from ocr_rt.plan.build import built
from ocr_rt.terminal.output import progress, say


def calibrate_int8(path: Path, engine: Path, backend: str | None, frames: int) -> None:
    with updating(engine) as (plan, save):
        spec, source = plan.manifest.perception, open_source(path, plan.manifest.perception.cameras)
        pipeline, seen = Pipeline(plan, backend, exact=True, describes=False), []
        for camera, name in zip(spec.cameras, source.cameras, strict=True):
            videos = [each.views[name] for each in source.episodes.values()]
            require_view(spec, camera, videos[0].width, videos[0].height, str(path))
            rgbs = sample_frames(videos, max(1, frames // len(spec.cameras)))
            seen += [(rgb, pipeline.locate(rgb, camera)) for rgb in progress(rgbs, "Locating", len(rgbs))]
        del pipeline
        scales = dict.fromkeys(("student", "sam_encoder", "dino"), IMAGENET) | {"describer": spec.what_normalisation}
        quantised = {
            graph_file(graph, "int8"): quantise(graph, plan.files[graph_file(graph)], seen, scale)
            for graph, scale in scales.items()
            if graph in plan.graphs
        }
        # What other machines found was about the INT8 graphs that these replace.
        engines = [each for each in plan.manifest.engines if "int8" not in each.shortcuts.precisions.values()]
        manifest = plan.manifest.model_copy(update={"engines": tuple(engines)})
        result = built(Plan(manifest, {**plan.files, **quantised}), backend, "int8")
        passed = [graph for graph in scales if result.manifest.engines[-1].shortcuts.precision(graph) == "int8"]
        failed = set(quantised) - {graph_file(graph, "int8") for graph in passed}
        save(Plan(result.manifest, {name: data for name, data in result.files.items() if name not in failed}))
    say(f"Wrote {engine}. INT8 serves " + (f"the {' and the '.join(passed)}." if passed else "none of its networks."))
