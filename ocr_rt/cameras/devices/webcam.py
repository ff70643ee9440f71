"""A USB webcam, through Video4Linux."""

import time

import cv2

from ocr_rt.cameras.live import Frames, LiveCamera
from ocr_rt.errors import CameraError, UsageError
from ocr_rt.observation import Frame
from ocr_rt.rig import CameraSpec


def open_camera(which: str, name: str, width: int, height: int, with_depth: bool) -> tuple[LiveCamera, CameraSpec]:
    """`which` is a number, or a path under /dev, such as one of those in /dev/v4l/by-id that outlast a reboot."""
    if not (which := which or "0").startswith("/dev/") and not which.isdecimal():
        raise UsageError(f"--camera webcam:{which} is not valid. Write webcam:0, or webcam:/dev/v4l/by-id/NAME.")
    capture = cv2.VideoCapture(f"/dev/video{which}" if which.isdecimal() else which, cv2.CAP_V4L2)
    if not capture.isOpened():
        raise CameraError(f"There is no webcam {which}, or it is in use. `ls /dev/video*` lists them.")
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    width, height = (round(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
    spec = CameraSpec(name=name, device=f"webcam:{which}", width=width, height=height)
    return LiveCamera(spec.device, captured(capture), max(1.0, capture.get(cv2.CAP_PROP_FPS))), spec


def captured(capture: cv2.VideoCapture) -> Frames:
    """The driver stamps a frame on the monotonic clock. One that does not gets the time of arrival."""
    try:
        while (read := capture.read())[0]:
            now, stamp = time.monotonic(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), time=stamp if 0 <= now - stamp < 1 else now)
        raise OSError("it gives no frame")
    finally:
        capture.release()
