"""Opening the cameras that --camera, the rig and the plan ask for."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.devices import SIZE, kind_of, open_device
from ocr_rt.errors import UsageError
from ocr_rt.rig import CameraSpec, Rig
from ocr_rt.sim.remote import RemoteScene


def choose_devices(names: Sequence[str], given: Sequence[str], rig: Rig | None) -> dict[str, str]:
    """The device for each camera's name. With no `names`, they are the rig's; and with none `given`, so are the
    devices. `sim` alone stands for each camera's own view, and one file for all of its cameras."""
    rigs = {spec.name: spec.device for spec in rig.cameras} if rig else {}
    names = list(names) or _names_for(given, rigs, is_simulated=bool(rig and rig.sim_task))
    devices = list(given)
    if devices == ["sim"]:
        devices = [rigs[name] if kind_of(rigs.get(name, "")) == "sim" else f"sim:{name}" for name in names]
    elif len(devices) == 1 and kind_of(devices[0]) == "file":
        devices *= len(names)
    elif not devices and len(rigs) == len(names):
        devices = [rigs.get(name, device) for name, device in zip(names, rigs.values(), strict=True)]
    if len(devices) != len(names) or not names:
        each = f" once for each of {', '.join(names)}:" if len(names) > 1 else ""
        raise UsageError(f"Give --camera{each} realsense, webcam or a FILE. Only a plan made in simulation takes sim.")
    return dict(zip(names, devices, strict=True))


def _names_for(given: Sequence[str], rigs: dict[str, str], is_simulated: bool) -> list[str]:
    """For a new recording."""
    names_its_views = is_simulated and list(given) != ["sim"]
    if not given or (len(given) == len(rigs) and not names_its_views):
        return list(rigs)
    return [view_of(device) if kind_of(device) == "sim" else f"camera{index}" for index, device in enumerate(given)]


def view_of(device: str, default: str = "front") -> str:
    """Of sim[:VIEW]."""
    return device.partition(":")[2] or default


def open_cameras(
    stack: ExitStack, devices: dict[str, str], rig: Rig | None, with_depth: bool, scene: RemoteScene | None = None
) -> tuple[dict[str, Camera], tuple[CameraSpec, ...]]:
    known = rig.cameras if rig else ()
    by_device, by_name = {spec.device: spec for spec in known}, {spec.name: spec for spec in known}
    cameras: dict[str, Camera] = {}
    specs = []
    for name, device in devices.items():
        stored = by_device.get(device) or by_name.get(name)
        if kind_of(device) != "sim":
            camera, spec = open_device(device, name, (stored.width, stored.height) if stored else SIZE, with_depth)
            cameras[name] = stack.enter_context(closing(camera))
        elif scene:
            cameras[name], spec = scene.camera(view_of(device, name), name, with_depth)
        else:
            raise UsageError("--camera sim with a Franka shows the scene of `ocr-rt sim serve`, which is not running.")
        specs.append(_as_mounted(spec, by_device.get(spec.device, stored)))
    return cameras, tuple(specs)


def _as_mounted(spec: CameraSpec, stored: CameraSpec | None) -> CameraSpec:
    """A calibration holds only for the very camera that it was made with."""
    if stored is None:
        return spec
    pose = stored.mount_from_camera if stored.device == spec.device else spec.mount_from_camera
    return spec.model_copy(update={"mount": stored.mount, "mount_from_camera": pose})
