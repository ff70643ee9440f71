"""Choosing a back end."""

import logging
from importlib import import_module

from ocr_rt.engines.backend import Backend
from ocr_rt.errors import SetupError, choose

# Fastest first.
BACKENDS = {"tensorrt": "TensorRtBackend", "openvino": "OpenVinoBackend"}

log = logging.getLogger("ocr_rt")


def open_backend(name: str | None = None) -> Backend:
    """With no name, the fastest that works here. It takes no shortcut until it is given some."""
    if name is None:
        try:
            return open_backend("tensorrt")
        except SetupError as reason:
            log.debug("Not using TensorRT: %s", reason)
            return open_backend("openvino")
    module = import_module(f"ocr_rt.engines.{choose('--backend', name, BACKENDS)}")
    return getattr(module, BACKENDS[name])()
