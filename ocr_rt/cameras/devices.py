"""Opening a camera by the name that --camera takes."""

from pathlib import Path

from ocr_rt.cameras.live import LiveCamera
from ocr_rt.cameras.playback import played
from ocr_rt.control.clock import WallClock
from ocr_rt.episodes.source import open_source
from ocr_rt.rig import CameraSpec

SIZE = 640, 480


def kind_of(device: str) -> str:
    """sim, realsense, webcam or file."""
    return kind if (kind := device.partition(":")[0]) in ("sim", "realsense", "webcam") else "file"


def open_device(device: str, name: str, size: tuple[int, int], with_depth: bool) -> tuple[LiveCamera, CameraSpec]:
    """Any but a simulated one. A source with several cameras plays the one called `name`."""
    kind, which = kind_of(device), device.partition(":")[2]
    if kind == "realsense":
        from ocr_rt.cameras.realsense import open_realsense

        return open_realsense(which, name, *size, with_depth)
    if kind == "webcam":
        from ocr_rt.cameras.webcam import open_webcam

        return open_webcam(which, name, *size)
    parts = [episode.first for episode in open_source(Path(device), [name]).episodes.values()]
    spec = CameraSpec(name=name, device=device, width=parts[0].width, height=parts[0].height)
    return LiveCamera(device, played(parts, WallClock()), parts[0].fps), spec
