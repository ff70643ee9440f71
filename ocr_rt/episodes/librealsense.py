"""A pipeline of librealsense's, which a live camera and a recording share."""

import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ocr_rt.errors import SetupError, needs_extra
from ocr_rt.observation import Frame
from ocr_rt.rig import CameraSpec, Intrinsics

try:
    with needs_extra("realsense"):
        import pyrealsense2 as rs
except ImportError as error:
    raise SetupError(f"pyrealsense2 cannot be loaded ({error}). Run: sudo apt-get install libusb-1.0-0") from error

_FIRST_FRAME = 3.0  # s
_TO_RGB = {
    "rgb8": None,
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
}


class Stream:
    """A pipeline, on a device or on a file. A file plays as fast as it is read."""

    def __init__(self, config: Any) -> None:
        self._pipeline, self._config, self._started = rs.pipeline(), config, False
        profile = config.resolve(self._pipeline)
        self.device, self.colour = profile.get_device(), profile.get_stream(rs.stream.color).as_video_stream_profile()
        self.depth_scale: float | None = None
        if any(stream.stream_type() == rs.stream.depth for stream in profile.get_streams()):
            sensor = next(each for each in self.device.query_sensors() if each.supports(rs.option.depth_units))
            self.depth_scale = float(f"{sensor.get_option(rs.option.depth_units):.6g}")
        if self.device.is_playback():
            self.device.as_playback().set_real_time(False)
            self.device.as_playback().pause()  # or it plays from its first sensor's start, and the others miss frames
        self._align = rs.align(rs.stream.color)

    def spec(self, name: str, device: str) -> CameraSpec:
        lens = self.colour.get_intrinsics()
        intrinsics = Intrinsics(
            fx=lens.fx, fy=lens.fy, cx=lens.ppx, cy=lens.ppy, model=lens.model.name, distortion=tuple(lens.coeffs)
        )
        sizes = {"width": lens.width, "height": lens.height, "depth_scale": self.depth_scale}
        return CameraSpec(name=name, device=device, intrinsics=intrinsics, **sizes)

    def wait(self, seconds: float) -> Any:
        """The next set of frames, or None. The first call starts it: to stop a file before its first frame can
        corrupt the library's memory."""
        if not self._started:
            self._pipeline.start(self._config)
            if self.device.is_playback():
                self.device.as_playback().resume()
            self._started, seconds = True, max(seconds, _FIRST_FRAME)
        arrived, frames = self._pipeline.try_wait_for_frames(round(1000 * seconds))
        return frames if arrived else None

    def frame(self, frames: Any) -> Frame:
        """A copy, since the library has only a few frames to lend. Its time is the device's."""
        colour, depth = frames.get_color_frame(), None
        if (layout := colour.profile.format().name) not in _TO_RGB:
            raise RuntimeError(f"its colour is {layout}, and {', '.join(_TO_RGB)} can be read")
        pixels = np.asarray(colour.get_data()).view(np.uint8).reshape(colour.height, colour.width, -1)
        rgb = pixels.copy() if _TO_RGB[layout] is None else cv2.cvtColor(pixels, _TO_RGB[layout])
        if self.depth_scale:
            depth = np.asarray(self._align.process(frames).get_depth_frame().get_data()) * np.float32(self.depth_scale)
        return Frame(rgb, depth, colour.timestamp / 1000)

    def live(self) -> Generator[Frame, None, None]:
        """On the monotonic clock. In the global domain, the library has put the device's own stamps on the system's
        clock; otherwise a frame gets its time of arrival."""
        try:
            while frames := self.wait(5.0):
                now, date, frame = time.monotonic(), time.time(), self.frame(frames)
                stamped = frames.get_color_frame().frame_timestamp_domain == rs.timestamp_domain.global_time
                age = date - (frame.time or 0.0)
                yield replace(frame, time=now - age if stamped and 0 <= age < 1 else now)
            raise RuntimeError("it gives no frame")
        finally:
            self.close()

    def close(self) -> None:
        if self._started:
            self._started = False
            self._pipeline.stop()
