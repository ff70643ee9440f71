"""Trying each shortcut against FP32 on the plan's own frames, and keeping the fastest that pass."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from ocr_rt.engines.backend import Backend
from ocr_rt.errors import UsageError, choose
from ocr_rt.files import cache_folder, fingerprint, write_bytes
from ocr_rt.manifest import PRECISIONS, EngineSpec, ReuseSpec, Shortcuts
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.locator import open_locator
from ocr_rt.perception.slots import measure
from ocr_rt.plan import Plan, graph_file
from ocr_rt.shortcuts.clip import unpack_clip
from ocr_rt.shortcuts.measures import confusion, fidelity, overlaps, spread
from ocr_rt.terminal import say

MIN_AGREEMENT = 0.95  # IoU with FP32's masks, for the worst object
MIN_PRECISE, MIN_FIDELITY = 0.93, 0.86  # before and after reuse; the margin over 0.80 is for other episodes
_THRESHOLDS = 2.0, 1.4, 1.0  # grey levels

Change = tuple[str, dict[str, object]]  # in words, and as fields of Shortcuts


def checked(plan: Plan, backend: Backend) -> EngineSpec:
    """What `build` found on a machine like this one. Failing that it checks now, and keeps the result in the cache."""
    for spec in plan.manifest.engines:
        if (spec.backend, spec.device) == (backend.name, backend.device):
            return spec
    identity = plan.manifest.perception.id, sorted(plan.manifest.files.items())
    path = cache_folder("checks") / f"{fingerprint(identity, backend.name, backend.device)}.json"
    with suppress(OSError, ValueError):
        return EngineSpec.model_validate_json(path.read_bytes())
    write_bytes(path, (spec := check(plan, backend)).model_dump_json().encode())
    return spec


def check(plan: Plan, backend: Backend, precision: str | None = None, reuse: bool = True) -> EngineSpec:
    """A network runs at `precision` if it can and passes, and otherwise at a higher one. Leaves `backend` set so."""
    offered = _offered(plan, backend, precision)
    say(f"Checking the plan's shortcuts against FP32 on {backend.device}.")
    trials, kept = _Trials(plan, backend), Shortcuts()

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

    if reuse and backend.skips_rows and max(map(len, trials.clip)) > 1:
        held: list[Change] = [
            (f"reuse up to {each:g} grey levels", {"reuse": ReuseSpec(threshold=each, spread=trials.spread(kept))})
            for each in _THRESHOLDS
        ]
        kept, faithful = _first_passing(kept, held, trials.fidelity, "fidelity", MIN_FIDELITY, faithful)
    backend.shortcuts = kept
    return EngineSpec(
        backend=backend.name,
        device=backend.device,
        precision=kept.precision("describer"),
        shortcuts=kept,
        mask_agreement=round(agreement, 3),
        fidelity=round(faithful, 3),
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
        result = score(candidate := kept.model_copy(update=change))
        say(f"  {name}: {measure_name} {result:.3f}, " + ("used." if result >= least else f"under {least}: not used."))
        if result >= least:
            return candidate, result
    return kept, kept_score


class _Trials:
    """Runs the plan's clip. Labels and FP32's vectors are computed once for each precision of the locator."""

    def __init__(self, plan: Plan, backend: Backend) -> None:
        self._files, self._spec, self.clip = plan.files, plan.manifest.perception, unpack_clip(plan.files)
        self._image = Image(backend, self._spec.height, self._spec.width)
        self._labels, self._exact = cache(self._locate), cache(lambda key: self._describe(key, Shortcuts()))

    def agreement(self, shortcuts: Shortcuts) -> float:
        pairs = zip(self._labels(_locator_key(shortcuts)), self._labels(()), strict=True)
        shared, either = (part.sum(axis=0) for part in overlaps(confusion(pairs, len(self._spec.objects))))
        return float(((shared + 1) / (either + 1)).min())

    def fidelity(self, shortcuts: Shortcuts) -> float:
        key = _locator_key(shortcuts)
        return fidelity(self._describe(key, shortcuts)[0], *self._exact(key))

    def spread(self, shortcuts: Shortcuts) -> float:
        return spread(*self._exact(_locator_key(shortcuts)))

    def _locate(self, key: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        image, labels = self._image, []
        image.backend.shortcuts = Shortcuts(precisions=dict(key))
        locator = open_locator(self._spec.locator, self._files, image)
        for burst in self.clip:
            locator.reset()
            for frame in burst:
                image.show(frame.rgb)
                locator.locate()
                labels.append(image.labels.download().copy())
        return labels

    def _describe(self, key: Sequence[tuple[str, str]], shortcuts: Shortcuts) -> tuple[np.ndarray, np.ndarray]:
        """Vectors (T, k + 1, D), and which objects are visible (T, k)."""
        image, located, vectors, visible = self._image, iter(self._labels(key)), [], []
        image.backend.shortcuts = shortcuts
        describer = Describer(self._files, image, self._spec.what_normalisation)
        for burst in self.clip:
            describer.reset()
            for frame in burst:
                image.show(frame.rgb)
                image.labels.upload(labels := next(located))
                visible.append(measure(labels, len(self._spec.objects))[2] > 0)
                describer.crop()
                vectors.append(describer.describe(visible[-1], frame.time or 0.0))
        return np.array(vectors), np.array(visible)


def _locator_key(shortcuts: Shortcuts) -> tuple[tuple[str, str], ...]:
    return tuple(item for item in sorted(shortcuts.precisions.items()) if item[0] != "describer")
