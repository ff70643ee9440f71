"""Trying each shortcut against FP32 on the plan's own frames, and keeping the fastest that pass."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from ocr_rt.engines.backend import Backend
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.shortcuts import PRECISIONS, ReuseSpec, Shortcuts
from ocr_rt.errors import PlanError, UsageError, choose
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.manifest import EngineSpec
from ocr_rt.plan.trials import Trials
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import fingerprint
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import say, working

MIN_AGREEMENT = 0.95  # IoU with FP32's masks, for the worst object
MIN_PRECISE, MIN_FIDELITY = 0.93, 0.86  # before and after reuse; the margin over 0.80 is for other episodes
MAX_POLICY_DIFFERENCE = 0.001  # metres, for a position
_THRESHOLDS = 2.0, 1.4, 1.0  # grey levels

Change = tuple[str, dict[str, object]]  # in words, and as fields of Shortcuts


def checked(plan: Plan, backend: Backend, exact: bool = False, describes: bool = True) -> Shortcuts:
    """What `build` found on a machine like this one. Failing that it checks now, and keeps the result in the cache.

    Unless it `describes`, the describer is left out of that check.
    """
    if exact and backend.on_cpu:
        return Shortcuts()
    for spec in () if exact else plan.manifest.engines:
        if (spec.backend, spec.device) == (backend.name, backend.device) and (
            spec.fidelity is not None or not describes
        ):
            return spec.shortcuts
    identity = plan.manifest.perception.id, sorted(plan.manifest.files.items())
    path = cache_folder("checks") / f"{fingerprint(identity, backend.name, backend.device, exact, describes)}.json"
    with suppress(OSError, ValueError):
        return Shortcuts.model_validate_json(path.read_bytes())
    shortcuts = check(plan, backend, "fp32" if exact else None, describes=describes).shortcuts
    write_bytes(path, shortcuts.model_dump_json().encode())
    return shortcuts


def check(
    plan: Plan, backend: Backend, precision: str | None = None, reuse: bool = True, describes: bool = True
) -> EngineSpec:
    """A network runs at `precision` if it can and passes, and otherwise at a higher one."""
    offered = _offered(plan, backend, precision)
    if not describes:
        offered["describer"] = []
    with working(f"Checking the plan's shortcuts against FP32 on {backend.device}."):
        return _fastest(Trials(plan, backend, describes), backend, offered, reuse and describes)


def _fastest(trials: Trials, backend: Backend, offered: dict[str, list[str]], reuse: bool) -> EngineSpec:
    kept = Shortcuts()

    locating = [graph for graph in offered if graph != "describer"]
    lowered: list[Change] = [
        (f"the locator at {each}", {"precisions": {graph: each for graph in locating if each in offered[graph]}})
        for each in dict.fromkeys(each for graph in locating for each in offered[graph])
    ]
    kept, agreement = _first_passing(kept, lowered, trials.agreement, "mask agreement", MIN_AGREEMENT)

    lowered = [
        (f"the describer at {each}{note}", {"precisions": kept.precisions | {"describer": each}, "trimmed": bool(note)})
        for each in offered["describer"]
        for note in ([", trimmed", ""] if each == "int16" else [""])
    ]
    kept, faithful = _first_passing(kept, lowered, trials.fidelity, "fidelity", MIN_PRECISE)

    if reuse and backend.on_cpu and max(map(len, trials.clip)) > 1:
        held: list[Change] = [
            (f"reuse up to {each:g} grey levels", {"reuse": ReuseSpec(threshold=each, spread=trials.spread(kept))})
            for each in _THRESHOLDS
        ]
        kept, faithful = _first_passing(kept, held, trials.fidelity, "fidelity", MIN_FIDELITY, faithful)
    if not backend.on_cpu:
        agreement, faithful = _require_agreement(trials, backend, kept)
    return EngineSpec(
        backend=backend.name,
        device=backend.device,
        shortcuts=kept,
        mask_agreement=round(agreement, 3),
        fidelity=round(faithful, 3) if trials.describes else None,
    )


def _offered(plan: Plan, backend: Backend, lowest: str | None) -> dict[str, list[str]]:
    """Each graph's precisions below FP32, in the order in which to try them."""
    offered = {graph: list(backend.precisions(graph)) for graph in plan.graphs}
    if lowest:
        possible = [each for each in PRECISIONS if any(each in some for some in offered.values())]
        choose(f"For {backend.name} on this machine, --precision", lowest, possible)
    allowed = PRECISIONS[PRECISIONS.index(lowest) if lowest else 0 : -1]
    for graph, some in offered.items():
        usable = [each for each in some if each in allowed and graph_file(graph, each) in plan.files]
        offered[graph] = sorted(usable, key=lambda each: each != lowest)
    if lowest == "int8" and not any("int8" in some for some in offered.values()):
        raise UsageError("The plan has no INT8 network. Run `ocr-rt calibrate int8 SOURCE --engine PLAN` first.")
    return offered


def _first_passing(
    kept: Shortcuts,
    changes: Iterable[Change],
    score: Callable[[Shortcuts], float],
    measure_name: str,
    least: float,
    kept_score: float = 1.0,
) -> tuple[Shortcuts, float]:
    for name, change in changes:
        try:
            result = score(candidate := kept.model_copy(update=change))
        except PlanError as error:  # FP32 is tried too, so a damaged plan is still refused
            say(f"  {name}: not used. {error}")
            continue
        say(f"  {name}: {measure_name} {result:.3f}, " + ("used." if result >= least else f"under {least}: not used."))
        if result >= least:
            return candidate, result
    return kept, kept_score


def _require_agreement(trials: Trials, backend: Backend, shortcuts: Shortcuts) -> tuple[float, float]:
    """On a GPU even FP32 is another program than the one that the plan was trained with."""
    agreement, faithful, difference = trials.whole(shortcuts)
    if not (agreement >= MIN_AGREEMENT and faithful >= MIN_PRECISE and difference <= MAX_POLICY_DIFFERENCE):
        raise PlanError(
            f"The engines for {backend.device} ({shortcuts}) disagree with FP32 on the plan's frames, and will not be "
            f"used: mask agreement {agreement:.3f}, fidelity {faithful:.3f}, policy outputs off by {difference:.2g}. "
            f"They need {MIN_AGREEMENT}, {MIN_PRECISE} and {MAX_POLICY_DIFFERENCE}. Choose another --backend."
        )
    return agreement, faithful
