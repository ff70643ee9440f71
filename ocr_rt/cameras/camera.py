"""The interface of a camera."""

from typing import Protocol

from ocr_rt.observation import Frame


class Camera(Protocol):
    name: str

    def newest(self) -> Frame | None:
        """The latest frame, never a queued one; None once there will be no more."""
