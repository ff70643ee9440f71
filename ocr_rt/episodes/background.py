"""Writing on another thread, so that the loop never waits for a disk."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from ocr_rt.errors import OcrError

T = TypeVar("T")


class Background(Generic[T]):
    """If `write` fails, `alarm` is called at once, and the next call raises."""

    def __init__(
        self, write: Callable[[Iterator[T]], None], label: str, alarm: Callable[[], None], capacity: int = 64
    ) -> None:
        self._capacity = capacity
        self._queue = queue.SimpleQueue[T | None]()
        self._error: OcrError | None = None

        def work() -> None:
            try:
                write(iter(self._queue.get, None))
            except Exception as error:
                self._error = OcrError(f"{label} cannot be written: {error}")
                alarm()

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    @property
    def has_room(self) -> bool:
        return self._queue.qsize() < self._capacity

    def put(self, item: T, always: bool = False) -> bool:
        """False if it was dropped, because the writing has fallen behind."""
        if self._error:
            raise self._error
        if room := always or self.has_room:
            self._queue.put(item)
        return room

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        if self._error:
            raise self._error
