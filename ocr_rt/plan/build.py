"""A plan, with engines for this machine."""

from ocr_rt.engines.graphs import engine_folder
from ocr_rt.engines.select import open_backend
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.check import check
from ocr_rt.terminal.output import say


def built(plan: Plan, backend_name: str | None = None, precision: str | None = None, reuse: bool = True) -> Plan:
    """The plan, with engines for this machine and the shortcuts that pass here. Those for other machines stay."""
    backend = open_backend(backend_name)
    spec = check(plan, backend, precision, reuse)
    files = {name: plan.files[name] for name in plan.files if not name.startswith(engine_folder(backend.device))}
    for graph in plan.graphs:
        files |= backend.taking(spec.shortcuts).build(plan.files, graph)
    say(f"Built for {spec.backend}: {spec.shortcuts}.")
    others = [old for old in plan.manifest.engines if (old.backend, old.device) != (spec.backend, spec.device)]
    return Plan(plan.manifest.model_copy(update={"engines": (*others, spec)}), files)
