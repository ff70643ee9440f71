"""`ocr-rt build`: engines for this machine."""

from pathlib import Path

from ocr_rt.engines.select import open_backend
from ocr_rt.plan import Plan, engine_folder, updating
from ocr_rt.shortcuts.check import check
from ocr_rt.terminal import say


def build(engine: Path, backend: str | None = None, precision: str | None = None, reuse: bool = True) -> None:
    with updating(engine) as (plan, save):
        save(built(plan, backend, precision, reuse))
    say(f"Wrote {engine}.")


def built(plan: Plan, backend_name: str | None = None, precision: str | None = None, reuse: bool = True) -> Plan:
    """The plan, with engines for this machine and the shortcuts that pass here. Those for other machines stay."""
    backend = open_backend(backend_name)
    spec = check(plan, backend, precision, reuse)
    files = {name: plan.files[name] for name in plan.files if not name.startswith(engine_folder(backend.device))}
    for graph in plan.graphs:
        files |= backend.build(plan.files, graph)
    say(f"Built for {spec.backend}: {spec.shortcuts}.")
    others = [old for old in plan.manifest.engines if (old.backend, old.device) != (spec.backend, spec.device)]
    return Plan(plan.manifest.model_copy(update={"engines": (*others, spec)}), files)
