"""All that a back end does for one frame, between one upload and one download."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from time import monotonic, perf_counter
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt.engines.backend import Backend, Shape, Work, block, row
from ocr_rt.observation import Frame
from ocr_rt.perception.slots import LOOK, SKEW, WHERE
from ocr_rt.perception.view import View
from ocr_rt.plan.archive import Plan

Goal = Literal["labels", "slots", "action"]
_Forms = dict[str, tuple[Shape, DTypeLike]]


class Program:
    """The frames and the robot's state lie in one block of memory, and all that comes back in another. Every stage
    reads where the one before it wrote, so on a GPU the whole is one CUDA graph."""

    def __init__(self, plan: Plan, backend: Backend, describes: bool = True) -> None:
        self._spec, self._backend = plan.manifest.perception, backend
        self.views = {name: View(plan.files, self._spec, name, backend, describes) for name in self._spec.cameras}
        self.policy = backend.load(plan.files, "policy") if plan.manifest.can_act else None
        self.stage_seconds: dict[str, float] = {}  # of the latest frame
        self.described = 0  # images, likewise
        self._lay_out({name: view.image.rgb.host.shape for name, view in self.views.items()})
        self._work("action" if self.policy else "slots" if describes else "labels", self._spec.cameras)

    def run(self, goal: Goal, frames: Mapping[str, Frame], given: Mapping[str, np.ndarray] | None = None) -> None:
        """`given` holds the policy's inputs that do not come from the frames. Leaves the results in `results`.
        With no frames, it goes on from the latest."""
        self._backend.adopt_thread()
        if any(frame.rgb.shape != self._shapes[name] for name, frame in frames.items()):
            self._lay_out(self._shapes | {name: frame.rgb.shape for name, frame in frames.items()})
        work, earlier, began = self._work(goal, tuple(frames)), {} if frames else self.stage_seconds, perf_counter()
        self.stage_seconds = dict(earlier)
        for name, frame in frames.items():
            self.views[name].image.rgb.host[...] = frame.rgb
            self.views[name].time = monotonic() if frame.time is None else frame.time
        for name, buffer in self.given.items() if given else ():
            buffer.host[...] = (given or {})[name]
        copied = perf_counter()
        work()
        self._backend.wait()
        describers = (self.views[name].describer for name in frames if self._describes(goal))
        self.described = sum(describer.described for describer in describers if describer)
        if not self._backend.on_cpu:  # where the stages only queue their work
            spent = {"copy": copied - began, "device": perf_counter() - copied}
            self.stage_seconds = earlier | {name: earlier.get(name, 0) + seconds for name, seconds in spent.items()}

    def _lay_out(self, shapes: dict[str, Shape]) -> None:
        policy, self._shapes = self.policy, shapes
        objects, describer = len(self._spec.objects), next(iter(self.views.values())).describer
        back: _Forms = {
            "where": ((1, len(shapes), objects, WHERE), np.float32),
            "skew": ((1, len(shapes), objects, SKEW), np.float32),
        }
        if self._spec.has_looks:
            back["looks"] = (1, len(shapes), objects, LOOK), np.float32
        if describer:
            back["vectors"] = (1, len(shapes), *describer.vectors.host.shape), np.float32
        ports = policy.inputs | policy.outputs if policy else {}
        forms: _Forms = {name: (port.host.shape, port.host.dtype) for name, port in ports.items() if name not in back}
        given = {name: form for name, form in forms.items() if policy and name in policy.inputs}
        back |= {name: form for name, form in forms.items() if name not in given}
        rgbs: _Forms = {f"rgb of {name}": (shape, np.uint8) for name, shape in shapes.items()}
        labels: _Forms = {f"labels of {name}": (shape[:2], np.uint8) for name, shape in shapes.items()}
        (self._up, inputs), (self._down, outputs) = (block(self._backend, f) for f in (given | rgbs, back | labels))
        for index, (name, view) in enumerate(self.views.items()):
            where, skew = row(outputs["where"], 0, index), row(outputs["skew"], 0, index)
            looks = row(outputs["looks"], 0, index) if "looks" in outputs else None
            view.use(inputs[f"rgb of {name}"], outputs[f"labels of {name}"], where, skew, looks)
            if view.describer:
                view.describer.write_to(row(outputs["vectors"], 0, index))
        if policy:
            for name in ports:
                policy.bind(name, (inputs | outputs)[name])
        self.given = {name: inputs[name] for name in given}
        self.results = {name: outputs[name].host[0] for name in back}
        self._recorded: dict[tuple[Goal, tuple[str, ...]], Work] = {}

    def _work(self, goal: Goal, cameras: tuple[str, ...]) -> Work:
        if (goal, cameras) not in self._recorded:
            work = partial(self._queue, goal, [self.views[name] for name in cameras])
            # The other locators take decisions on the host.
            self._recorded[goal, cameras] = self._backend.record(work) if self._spec.locator == "distilled" else work
        return self._recorded[goal, cameras]

    def _describes(self, goal: Goal) -> bool:
        return goal == "slots" or (goal == "action" and self.policy is not None and "vectors" in self.policy.inputs)

    def _queue(self, goal: Goal, views: Sequence[View]) -> None:
        policy = self.policy if goal == "action" else None
        self._up.send()
        for view in views:
            with self.stage("locate"):
                view.locate()
                if policy is None or "looks" in policy.inputs:
                    view.pool()
            if view.describer and self._describes(goal):
                with self.stage("crop"):
                    view.describer.crop()
                with self.stage("describe"):
                    view.describer.describe(view.visible, view.time)
        if policy:
            with self.stage("policy"):
                policy.run()
        self._down.fetch()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        began = perf_counter()
        yield
        self.stage_seconds[name] = self.stage_seconds.get(name, 0.0) + perf_counter() - began
