"""A plan at work: from pixels to slots, and from an observation to waypoints."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, perf_counter

import numpy as np

from ocr_rt.engines.select import open_backend
from ocr_rt.errors import PlanError, SourceError, UsageError
from ocr_rt.manifest import MAX_SIDE, Manifest, PerceptionSpec
from ocr_rt.observation import Observation
from ocr_rt.perception.describe import Describer
from ocr_rt.perception.image import Image
from ocr_rt.perception.locator import open_locator
from ocr_rt.perception.slots import Slots, measure
from ocr_rt.plan import Plan
from ocr_rt.policy.keyframe import KeyframePolicy
from ocr_rt.policy.waypoints import Waypoints
from ocr_rt.shortcuts.check import checked

log = logging.getLogger("ocr_rt")


def require_policy(manifest: Manifest) -> None:
    remedy = "Run `ocr-rt train DEMOS --engine PLAN`."
    if manifest.policy is None:
        raise PlanError(f"The plan has no policy yet, so it cannot move an arm. {remedy}")
    if manifest.policy_is_stale:
        raise PlanError(f"The plan was taught again after its policy was trained, so it will not move an arm. {remedy}")


def require_view(taught: PerceptionSpec, width: int, height: int, subject: str) -> None:
    """Another resolution of the same view works; another shape cannot be the same view."""
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise SourceError(f"{subject} is {width}x{height}. Each side must be from 1 to {MAX_SIDE} pixels.")
    if abs(width * taught.height / (height * taught.width) - 1) > 0.02:
        raise SourceError(
            f"{subject} is {width}x{height}, and the plan was taught on {taught.width}x{taught.height}. "
            "Use frames of the same proportions, or teach from these."
        )


class Pipeline:
    """Use one only from the thread that made it."""

    def __init__(self, plan: Plan, backend: str | None = None, exact: bool = False) -> None:
        """An `exact` pipeline takes no shortcut."""
        self.manifest = manifest = plan.manifest
        self.backend = open_backend(backend)
        if not exact:
            self.backend.shortcuts = checked(plan, self.backend).shortcuts
        log.info("Running on %s (%s): %s", self.backend.name, self.backend.shortcuts, self.backend.device)
        self.slots: Slots | None = None  # of the latest frame
        self.stage_seconds: dict[str, float] = {}  # likewise
        self._spec = spec = manifest.perception
        self._image = Image(self.backend, spec.height, spec.width)
        self._locator = open_locator(spec.locator, plan.files, self._image)
        self.describer = Describer(plan.files, self._image, spec.what_normalisation)
        self._policy = KeyframePolicy(plan.files, self.backend) if manifest.can_act else None

    def locate(self, rgb: np.ndarray) -> np.ndarray:
        """The labels of rgb, uint8 (H, W, 3), and no more: 0 for the background, and i for the i-th object."""
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
            given = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise UsageError(f"A frame is a uint8 array (H, W, 3) in RGB order, not {given}.")
        require_view(self._spec, rgb.shape[1], rgb.shape[0], "The frame")
        self._image.show(rgb)
        self._locator.locate()
        return self._image.labels.download().copy()

    def encode(self, rgb: np.ndarray, depth: np.ndarray | None = None, time: float | None = None) -> Slots:
        """The slots of rgb, uint8 (H, W, 3). They are the caller's to keep. No locator reads `depth`.

        `time` is when the frame was taken, in seconds; by default, now. It limits how long a vector is reused.
        """
        names, time = self._spec.objects, monotonic() if time is None else time
        self.stage_seconds = {}
        with self._stage("locate"):
            labels = self.locate(rgb)
            boxes, centroids, areas = measure(labels, len(names))
        with self._stage("crop"):
            self.describer.crop()
        with self._stage("describe"):
            vectors = self.describer.describe(areas > 0, time)
        self.slots = Slots(names, labels, boxes, centroids, areas, scene=vectors[0], what=vectors[1:])
        return self.slots

    def act(self, observation: Observation) -> Waypoints:
        """The policy's answer, before any safety check."""
        if self._policy is None:
            require_policy(self.manifest)
        if observation.state is None or self._spec.camera not in observation.frames:
            raise UsageError(f"The policy needs the robot's state, and a frame under the name {self._spec.camera!r}.")
        assert self._policy is not None
        frame = observation.frames[self._spec.camera]
        slots = self.encode(frame.rgb, frame.depth, frame.time)
        with self._stage("policy"):
            return self._policy(slots, observation.state)

    def reset(self) -> None:
        """Call between episodes."""
        self._locator.reset()
        self.describer.reset()

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        began = perf_counter()
        yield
        self.stage_seconds[name] = perf_counter() - began
