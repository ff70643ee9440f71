"""Opening a camera by the name that --camera takes. KIND[:WHICH] is opened by `open_camera` in KIND.py here."""

from pathlib import Path

from ocr_rt.cameras.live import LiveCamera
from ocr_rt.cameras.playback import played
from ocr_rt.episodes.source import open_source
from ocr_rt.kinds import Kinds
from ocr_rt.rig import CameraSpec

SIZE = 640, 480
DEVICES = Kinds(__name__, "ocr_rt_camera_")


def kind_of(device: str) -> str:
    """sim, file, or one of the devices."""
    kind = device.partition(":")[0]
    return kind if kind == "sim" or kind in DEVICES else "file"


def open_device(device: str, name: str, size: tuple[int, int], with_depth: bool) -> tuple[LiveCamera, CameraSpec]:
    """Any but a simulated one. A source with several cameras plays the one called `name`."""
    kind, _, which = device.partition(":")
    if kind in DEVICES:
        return DEVICES.load(kind, "--camera").open_camera(which, name, *size, with_depth)
    videos = [episode.first for episode in open_source(Path(device), [name]).episodes.values()]
    spec = CameraSpec(name=name, device=device, width=videos[0].width, height=videos[0].height)
    return LiveCamera(device, played(videos), videos[0].fps), spec
