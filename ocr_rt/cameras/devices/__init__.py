"""Opening a camera by the name that --camera takes. KIND[:WHICH] is opened by `open_camera` in KIND.py here."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from ocr_rt.cameras.live import LiveCamera
from ocr_rt.cameras.playback import played
from ocr_rt.episodes.source import open_source
from ocr_rt.rig import CameraSpec

SIZE = 640, 480


def kind_of(device: str) -> str:
    """sim, file, or the name of a module here."""
    kind = device.partition(":")[0]
    return kind if kind in ("sim", *(each.name for each in iter_modules(__path__))) else "file"


def open_device(device: str, name: str, size: tuple[int, int], with_depth: bool) -> tuple[LiveCamera, CameraSpec]:
    """Any but a simulated one. A source with several cameras plays the one called `name`."""
    if (kind := kind_of(device)) != "file":
        return import_module(f"{__name__}.{kind}").open_camera(device.partition(":")[2], name, *size, with_depth)
    parts = [episode.first for episode in open_source(Path(device), [name]).episodes.values()]
    spec = CameraSpec(name=name, device=device, width=parts[0].width, height=parts[0].height)
    return LiveCamera(device, played(parts), parts[0].fps), spec
