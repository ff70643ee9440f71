"""A camera that runs by itself: a thread keeps its newest frame, and watches for the ways in which cameras fail."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from time import monotonic

import numpy as np

from ocr_rt.errors import CameraError, OcrError
from ocr_rt.observation import Frame

SILENCE = 0.3  # s with no frame, or three frames' time if that is longer
FROZEN = 0.5  # s in which no pixel changes, as a sensor's noise otherwise makes them
_BLACK = 12  # grey levels
_FIRST_FRAME, _PATIENCE = 3.0, 5.0  # s; the second is the silence that ends a run with no arm
_SETTLING = 2.0  # s for which a camera may begin dark, while it finds its exposure
_SECOND_LOOK = 0.04  # s: it may have been this process that stood still

Frames = Generator[Frame, None, None]


def _is_black(frame: Frame) -> bool:
    return bool((frame.rgb[::8, ::8] > _BLACK).mean() < 0.01)


def _once_lit(frames: Frames) -> Iterator[Frame]:
    deadline = None
    for frame in frames:
        deadline = deadline or monotonic() + _SETTLING
        if not _is_black(frame) or monotonic() > deadline:
            yield frame
            yield from frames


class LiveCamera:
    """It starts at the first call. While it has an `alarm`, an arm depends on it: a black or frozen picture is then
    a fault, and any fault calls the alarm at once, from the camera's thread."""

    def __init__(self, label: str, frames: Frames, fps: float) -> None:
        self.alarm: Callable[[], None] | None = None
        self.fps = fps
        self._label, self._frames, self._silence = label, frames, max(SILENCE, 3 / fps)
        self._frame: Frame | None = None
        self._fault: OcrError | None = None
        self._began, self._fresh, self._over = threading.Event(), threading.Event(), threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)

    def newest(self) -> Frame | None:
        if self._reader.ident is None:
            self._reader.start()
            if not self._began.wait(_FIRST_FRAME + _SETTLING):
                self._fail("sends no frames. Check its cable, and that no other program has it open")
            threading.Thread(target=self._watch, daemon=True).start()
        if self._fault:
            raise self._fault
        return None if self._over.is_set() else self._frame

    def close(self) -> None:
        self._over.set()
        if self._reader.ident is None:
            self._frames.close()
        else:
            self._reader.join(1.0)

    def _read(self) -> None:
        before, changed = np.empty(0), 0.0
        try:
            with closing(self._frames):
                for frame in _once_lit(self._frames) if self.alarm else self._frames:
                    sample, time = frame.rgb[::8, ::8], frame.time or 0.0
                    before, changed = sample, changed if np.array_equal(sample, before) else time
                    if self.alarm and _is_black(frame):
                        self._fail("shows only black. Check its lens cap and the light")
                    elif self.alarm and time - changed > FROZEN:
                        self._fail(f"is frozen: its picture has not changed for {FROZEN} s. Plug it in again")
                    self._frame = frame
                    self._fresh.set()
                    self._began.set()
                    if self._over.is_set():
                        break
        except Exception as error:  # each camera's library has errors of its own, and none may go unseen
            self._fail(f"was unplugged or failed: {str(error).rstrip('.')}")
        self._over.set()
        self._began.set()

    def _watch(self) -> None:
        while not self._over.is_set():
            self._fresh.clear()
            limit = self._silence if self.alarm else max(self._silence, _PATIENCE)
            if not (self._fresh.wait(limit) or self._fresh.wait(_SECOND_LOOK) or self._over.is_set()):
                self._fail(f"has sent no frame for {limit:g} s. It may be unplugged")

    def _fail(self, cause: str) -> None:
        self._fault = self._fault or CameraError(f"The camera {self._label} {cause}.")
        self._over.set()
        if self.alarm:
            self.alarm()
