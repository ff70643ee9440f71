"""Running a plan's clip on a back end, and scoring it against FP32 on the CPU."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ocr_rt.engines.backend import Backend
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.locator import open_locator
from ocr_rt.perception.slots import Slots
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.clip import unpack_clip
from ocr_rt.plan.measures import confusion, fidelity, overlaps, spread
from ocr_rt.plan.program import Program

_Precisions = tuple[tuple[str, str], ...]


class Trials:
    """Labels and FP32's vectors are computed once for each precision of the locator."""

    def __init__(self, plan: Plan, backend: Backend, describes: bool) -> None:
        self.describes = describes
        self._plan, self._spec, self.clip = plan, plan.manifest.perception, unpack_clip(plan.files)
        self._backend = backend.taking(Shortcuts())
        self._reference = self._backend if backend.on_cpu else open_backend("openvino")
        self._labels: Callable[..., list[np.ndarray]] = cache(self._locate)
        self._exact = cache(lambda key: self._describe(self._reference, Shortcuts(), self._labels(self._backend, key)))

    def agreement(self, shortcuts: Shortcuts) -> float:
        return self._agreement(self._labels(self._backend, _locator_key(shortcuts)))

    def fidelity(self, shortcuts: Shortcuts) -> float:
        key = _locator_key(shortcuts)
        return fidelity(
            self._describe(self._backend, shortcuts, self._labels(self._backend, key))[0], *self._exact(key)
        )

    def spread(self, shortcuts: Shortcuts) -> float:
        return spread(*self._exact(_locator_key(shortcuts)))

    def whole(self, shortcuts: Shortcuts) -> tuple[float, float, float]:
        """Of the program that the loop will run: its mask agreement, its fidelity, and the largest difference in any
        output of its policy."""
        program, slots, differences = (
            Program(self._plan, self._backend.taking(shortcuts), self.describes),
            list[Slots](),
            [0.0],
        )
        policy = self._reference.load(self._plan.files, "policy") if self._plan.manifest.can_act else None
        view, random = next(iter(program.views.values())), np.random.default_rng(0)
        for burst in self.clip:
            view.reset()
            for frame in burst:
                frames = dict.fromkeys(program.views, frame)
                if policy:
                    given = {name: random.random(port.host.shape) for name, port in policy.inputs.items()}
                    program.run("action", frames, given)
                    for name, port in policy.inputs.items():
                        port.upload((given | program.results)[name])
                    policy.run()
                    differences += [np.abs(port.host - program.results[n]).max() for n, port in policy.outputs.items()]
                if not policy or "vectors" not in policy.inputs:
                    program.run("slots" if self.describes else "labels", frames)
                slots.append(view.slots())
        labels, vectors = [each.labels for each in slots], np.array([each.vectors for each in slots])
        faithful = fidelity(vectors, *self._describe(self._reference, Shortcuts(), labels)) if self.describes else 1.0
        return self._agreement(labels), faithful, float(np.max(differences))

    def _agreement(self, labels: list[np.ndarray]) -> float:
        pairs = zip(labels, self._labels(self._reference, ()), strict=True)
        shared, either = (part.sum(axis=0) for part in overlaps(confusion(pairs, len(self._spec.objects))))
        return float(((shared + 1) / (either + 1)).min())

    def _locate(self, backend: Backend, key: _Precisions) -> list[np.ndarray]:
        backend, labels = backend.taking(Shortcuts(precisions=dict(key))), list[np.ndarray]()
        image = Image(backend, self._spec.height, self._spec.width)
        locator = open_locator(self._spec.locator, self._plan.files, image)
        for burst in self.clip:
            locator.reset()
            labels += [image.labelled(frame.rgb, locator.locate) for frame in burst]
        return labels

    def _describe(self, backend: Backend, taken: Shortcuts, labels: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Vectors (T, k + 1, D), and which objects are visible (T, k)."""
        backend, located, slots = backend.taking(taken), iter(labels), list[Slots]()
        describer = Describer(self._plan.files, Image(backend, 1, 1), self._spec.what_normalisation)
        for burst in self.clip:
            describer.reset()
            slots += [describer.slots(self._spec.objects, each.rgb, next(located), each.time or 0.0) for each in burst]
        return np.array([each.vectors for each in slots]), np.array([each.visible for each in slots])


def _locator_key(shortcuts: Shortcuts) -> _Precisions:
    return tuple(sorted(shortcuts.of_locator().precisions.items()))
