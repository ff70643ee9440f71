"""The interface of a back end: buffers that are allocated once, and engines that run on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt.manifest import Shortcuts
from ocr_rt.plan import Files

Rows = Sequence[int] | None


class Buffer(Protocol):
    host: np.ndarray
    device: object  # what kernels take; on a CPU, `host` itself

    def upload(self, values: np.ndarray) -> None:
        """Fills the buffer, in the stream's order."""

    def download(self) -> np.ndarray:
        """Waits for the stream and returns `host`, which later calls overwrite."""


@dataclass(frozen=True)
class Engine:
    inputs: Mapping[str, Buffer]
    outputs: Mapping[str, Buffer]
    _launch: Callable[[Rows], None]  # knows the buffers by address only, so it must not outlive this object

    def run(self, rows: Rows = None) -> None:
        """Queues the graph on the back end's stream. Given `rows` of its batch, it may leave the others out."""
        self._launch(rows)


class Backend(Protocol):
    name: str
    device: str  # engines are valid only where this is the same
    stream: int
    skips_rows: bool  # whether describing fewer images takes less time
    shortcuts: Shortcuts  # what the engines that are loaded from now on will take

    def precisions(self, graph: str) -> Sequence[str]:
        """Those that it can run the graph at, fastest first."""

    def buffer(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer: ...

    def load(self, files: Files, graph: str, **shared: Buffer) -> Engine:
        """An engine with buffers of its own, but for the inputs named in `shared`."""

    def load_describer(self, files: Files, blank: np.ndarray) -> Engine:
        """Likewise. Most of most of its images will have the colour `blank`, float32 (3)."""

    def build(self, files: Files, graph: str) -> Files:
        """What a plan should store so that `load` is quick here."""
