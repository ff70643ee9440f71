"""`ocr-rt build`: engines for this machine."""

from pathlib import Path

from ocr_rt.engines.select import open_backend
from ocr_rt.manifest import EngineSpec
from ocr_rt.plan import Plan, editing, read_plan
from ocr_rt.terminal import progress, say


def build(engine: Path, backend_name: str | None = None, precision: str | None = None) -> None:
    """Engines built for other machines stay in the plan."""
    read_plan(engine)
    with editing(engine) as (plan, save):
        assert plan is not None
        backend, files = open_backend(backend_name, precision), dict(plan.files)
        for graph in progress(plan.graphs, "Building engines", len(plan.graphs)):
            files |= backend.build(files, graph)
        spec = EngineSpec(backend=backend.name, device=backend.device, precision=backend.precision)
        others = [old for old in plan.manifest.engines if (old.backend, old.device) != (spec.backend, spec.device)]
        save(Plan(plan.manifest.model_copy(update={"engines": (*others, spec)}), files))
    say(f"Built {', '.join(plan.graphs)} for {spec.backend} at {spec.precision}: {spec.device}.")
