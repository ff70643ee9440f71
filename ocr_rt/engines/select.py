"""Choosing a back end."""

import logging
from collections.abc import Sequence
from importlib import import_module

from ocr_rt.engines.backend import Backend
from ocr_rt.errors import NoGpu, SetupError, choose

# Fastest first.
BACKENDS = {"tensorrt": "TensorRtBackend", "torch": "TorchBackend", "openvino": "OpenVinoBackend"}
GPUS = "tensorrt", "torch"

log = logging.getLogger("ocr_rt")


def open_backend(name: str | None = None) -> Backend:
    """With no name, the fastest that works here. It takes no shortcut until it is given some."""
    if name is None:
        return first_working(list(BACKENDS))
    module = import_module(f"ocr_rt.engines.{choose('--backend', name, BACKENDS)}")
    return getattr(module, BACKENDS[name])()


def first_working(names: Sequence[str]) -> Backend:
    """It says why it passes one over, unless this machine gives no sign of a GPU."""
    for name in names[:-1]:
        try:
            return open_backend(name)
        except SetupError as reason:
            expected = isinstance(reason, NoGpu) or getattr(reason.__cause__, "name", "") in ("cuda", "cuda.bindings")
            log.log(logging.DEBUG if expected else logging.INFO, "Not using %s: %s", name, reason)
    return open_backend(names[-1])
