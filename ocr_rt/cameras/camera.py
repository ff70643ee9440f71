"""The interface of a camera."""

from typing import Protocol

from ocr_rt.observation import Frame


class Camera(Protocol):
    def newest(self) -> Frame | None:
        """The latest frame, never a queued one, with its time on the loop's clock. None once there will be no more."""
