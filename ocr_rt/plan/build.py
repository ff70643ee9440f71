"""A plan, with engines for this machine; and one with no more than its loop reads."""

from pathlib import PurePosixPath

from ocr_rt.engines.graphs import engine_folder
from ocr_rt.engines.select import open_backend
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.check import check
from ocr_rt.terminal.output import say


def built(
    plan: Plan,
    backend_name: str | None = None,
    precision: str | None = None,
    reuse: bool = True,
    only_loop: bool = False,
) -> Plan:
    """The plan, with engines for this machine and the shortcuts that pass here. Those for other machines stay.

    With `only_loop`, a describer that the loop does not run is left for its first use to check.
    """
    backend = open_backend(backend_name)
    describes = "describer" in plan.graphs and (plan.manifest.runs_describer or not only_loop)
    spec = check(plan, backend, precision, reuse, describes)
    files = {name: plan.files[name] for name in plan.files if not name.startswith(engine_folder(backend.device))}
    for graph in plan.graphs:
        if describes or graph != "describer":
            files |= backend.taking(spec.shortcuts).build(plan.files, graph)
    say(f"Built for {spec.backend}: {spec.shortcuts}.")
    others = [old for old in plan.manifest.engines if (old.backend, old.device) != (spec.backend, spec.device)]
    return Plan(plan.manifest.model_copy(update={"engines": (*others, spec)}), files)


def stripped(plan: Plan) -> Plan:
    """Without the describer, unless its loop runs that."""
    if plan.manifest.runs_describer:
        return plan
    kept = (name for name in plan.files if not PurePosixPath(name).name.startswith("describer."))
    return Plan(plan.manifest, {name: plan.files[name] for name in kept})
