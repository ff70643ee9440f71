"""Choosing a back end."""

import logging
from collections.abc import Sequence
from importlib import import_module

from ocr_rt.engines.backend import Backend
from ocr_rt.errors import SetupError, choose
from ocr_rt.manifest import EngineSpec

# Fastest first.
BACKENDS = {"tensorrt": "TensorRtBackend", "openvino": "OpenVinoBackend"}

log = logging.getLogger("ocr_rt")


def open_backend(name: str | None = None, precision: str | None = None, built: Sequence[EngineSpec] = ()) -> Backend:
    """With no name, the fastest that works here. With no precision, the one `built` for this device, or its best."""
    if name is None:
        try:
            return open_backend("tensorrt", precision, built)
        except SetupError as reason:
            log.debug("Not using TensorRT: %s", reason)
            return open_backend("openvino", precision, built)
    module = import_module(f"ocr_rt.engines.{choose('--backend', name, BACKENDS)}")
    backend = getattr(module, BACKENDS[name])()
    chosen = [spec.precision for spec in built if (spec.backend, spec.device) == (name, backend.device)]
    wanted = precision or next(iter(chosen), backend.precisions[0])
    backend.precision = choose(f"For {name} on this machine, --precision", wanted, backend.precisions)
    return backend
