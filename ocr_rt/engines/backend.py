"""The interface of a back end: buffers that are allocated once, and engines that run on them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from ocr_rt.engines.graphs import Files
from ocr_rt.engines.shortcuts import Shortcuts

Rows = Sequence[int] | None
Shape = tuple[int, ...]
Work = Callable[[], None]

# Their inputs are coordinates, which 16 bits would round by up to a few millimetres or pixels.
ALWAYS_FP32 = {"policy", "sam_decoder"}
_ALIGNMENT = 256  # bytes; what TensorRT asks of a tensor


class Buffer(Protocol):
    host: np.ndarray
    device: object  # what kernels take; on a CPU, `host` itself

    def part(self, offset: int, shape: Shape, dtype: DTypeLike) -> "Buffer":
        """The same memory, from `offset` bytes on."""

    def send(self) -> None:
        """Queues a copy of `host` to the device."""

    def fetch(self) -> None:
        """Queues a copy from the device to `host`."""

    def upload(self, values: np.ndarray) -> None:
        """Waits for the stream, fills `host` and sends it."""

    def download(self) -> np.ndarray:
        """Fetches, waits, and returns `host`, which later calls overwrite."""


@dataclass(frozen=True)
class Engine:
    inputs: dict[str, Buffer]
    outputs: dict[str, Buffer]
    _attach: Callable[[str, Buffer], None]
    _launch: Callable[[Rows], None]  # knows the buffers by address only, so it must not outlive this object

    def __post_init__(self) -> None:
        for name, buffer in (self.inputs | self.outputs).items():
            self._attach(name, buffer)

    def bind(self, name: str, buffer: Buffer) -> None:
        """Puts another buffer of the same shape and type in the place of an input or an output."""
        (self.inputs if name in self.inputs else self.outputs)[name] = buffer
        self._attach(name, buffer)

    def run(self, rows: Rows = None) -> None:
        """Queues the graph on the back end's stream. Given `rows` of its batch, it may leave the others out."""
        self._launch(rows)


class Backend(Protocol):
    name: str
    device: str  # engines are valid only where this is the same
    stream: int
    on_cpu: bool  # then work is done when its call returns, and describing fewer images takes less time
    shortcuts: Shortcuts  # that its engines take

    def taking(self, shortcuts: Shortcuts) -> "Backend":
        """The same device and stream, with other shortcuts."""

    def precisions(self, graph: str) -> Sequence[str]:
        """Those that it can run the graph at, fastest first."""

    def buffer(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        """Filled with zeros."""

    def load(self, files: Files, graph: str) -> Engine: ...

    def load_describer(self, files: Files, blank: np.ndarray) -> Engine:
        """Its inputs are mostly the colour `blank`, float32 (3)."""

    def build(self, files: Files, graph: str) -> Files:
        """What a plan should store so that `load` is quick here."""

    def record(self, work: Work) -> Work:
        """The quickest way to repeat `work`, which only queues. A GPU runs it once, and then replays what it queued."""

    def adopt_thread(self) -> None:
        """Before the calling thread queues work, if another opened the back end."""

    def wait(self) -> None:
        """Returns when all that was queued is done."""


def block(backend: Backend, forms: Mapping[str, tuple[Shape, DTypeLike]]) -> tuple[Buffer, dict[str, Buffer]]:
    """One buffer, so that one copy moves it all, and its parts by name."""
    offsets, size = {}, 0
    for name, (shape, dtype) in forms.items():
        offsets[name] = size
        size += -(-math.prod(shape) * np.dtype(dtype).itemsize // _ALIGNMENT) * _ALIGNMENT
    whole = backend.buffer((size,), np.uint8)
    return whole, {name: whole.part(offsets[name], *form) for name, form in forms.items()}


def row(buffer: Buffer, *index: int) -> Buffer:
    """The part that is buffer.host[index]."""
    values = buffer.host[index]
    return buffer.part(values.ctypes.data - buffer.host.ctypes.data, values.shape, values.dtype)
