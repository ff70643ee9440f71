"""Putting a station together from --camera, --robot and --rig."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.devices import SIZE, kind_of, open_device
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.errors import UsageError, needs_extra
from ocr_rt.rig import CameraSpec, Rig
from ocr_rt.rig.file import read_rig
from ocr_rt.robots.franka import refusals
from ocr_rt.sim.remote import RemoteScene
from ocr_rt.stations.station import Station
from ocr_rt.terminal.operator import at_terminal


@dataclass(frozen=True)
class Request:
    names: Sequence[str]  # of the cameras; with none, the rig's
    cameras: Sequence[str]  # as --camera takes them, in that order; with none, the rig's
    robot: str
    rig: Path | None = None
    made_for: Rig | None = None  # the plan's
    dry_run: bool = False
    yes: bool = False
    with_depth: bool = False
    episodes: int = 1
    needs_keys: bool = False
    needs_poses: bool = False  # of the cameras, for a point cloud


def host_of(robot: str) -> str | None:
    kind, _, host = robot.partition(":")
    if robot not in ("sim", "none") and not (kind == "franka" and host):
        raise UsageError(f"--robot {robot!r} is not known. Choose one of: sim, none, franka:HOST.")
    return host or None


def require_host(robot: str) -> str:
    if not (host := host_of(robot)):
        raise UsageError(f"--robot {robot} has no arm to read. Give franka:HOST.")
    return host


def is_lock_step(request: Request) -> bool:
    """Such a station must be opened after whatever loads torch: see ocr_rt.sim."""
    simulated = request.made_for and request.made_for.sim_task
    return not host_of(request.robot) and kind_of(next(iter(request.cameras), "sim" * bool(simulated))) == "sim"


def open_station(stack: ExitStack, request: Request) -> Station:
    if host := host_of(request.robot):
        return _arm_station(stack, request, host)
    known = read_rig(request.rig) if request.rig else request.made_for
    devices = _devices(request, known)
    if is_lock_step(request):
        return _sim_station(stack, request, devices)
    if request.robot == "sim":
        raise UsageError("--robot sim needs --camera sim: no other shows where the arm goes. Use --robot none.")
    station = Station(*_open_cameras(stack, devices, known, request.with_depth, None))
    station.rate_hz = min(cast(LiveCamera, camera).fps for camera in station.cameras.values())
    return station


def _devices(request: Request, known: Rig | None) -> dict[str, str]:
    """By name. `sim` alone stands for each camera's own view."""
    specs = {spec.name: spec.device for spec in known.cameras} if known else {}
    names, given = list(request.names or specs), list(request.cameras)
    if not request.names and given and (len(given) != len(names) or (known and known.sim_task and given != ["sim"])):
        names = [
            each.partition(":")[2] or "front" if kind_of(each) == "sim" else f"camera{i}"
            for i, each in enumerate(given)
        ]
    if given == ["sim"]:
        given = [specs[name] if kind_of(specs.get(name, "")) == "sim" else f"sim:{name}" for name in names]
    elif len(given) == 1 and kind_of(given[0]) == "file":
        given *= len(names)
    elif not given and len(specs) == len(names):
        given = [specs.get(name, device) for name, device in zip(names, specs.values(), strict=True)]
    if len(given) != len(names) or not names:
        each = f" once for each of {', '.join(names)}:" if len(names) > 1 else ""
        raise UsageError(f"Give --camera{each} realsense, webcam or a FILE. Only a plan made in simulation takes sim.")
    return dict(zip(names, given, strict=True))


def _sim_station(stack: ExitStack, request: Request, devices: dict[str, str]) -> Station:
    if not (request.made_for and request.made_for.sim_task):
        raise UsageError(
            "This plan was not made in simulation. Give it frames with --camera realsense, webcam or FILE."
        )
    if any(kind_of(device) != "sim" for device in devices.values()):
        raise UsageError("Simulated cameras cannot be mixed with others.")
    views = {name: device.partition(":")[2] or name for name, device in devices.items()}
    with needs_extra("sim"):
        from ocr_rt.sim.world import World
        from ocr_rt.stations.simulated import SimStation

        world = stack.enter_context(closing(World(request.made_for.sim_task, list(views.values()), request.with_depth)))
    return SimStation(world, views, request.robot == "sim")


def _arm_station(stack: ExitStack, request: Request, host: str) -> Station:
    from ocr_rt.robots.franka.client import Franka
    from ocr_rt.stations.arm import ArmStation
    from ocr_rt.stations.served import ServedStation

    scene = RemoteScene.find(host) if refusals.is_loopback(host) else None
    if scene:
        stack.callback(scene.close)
    if not (rig := read_rig(request.rig) if request.rig else scene and scene.rig):
        served = " Or start `ocr-rt sim serve`, which brings its own." * refusals.is_loopback(host)
        raise UsageError(f"A Franka needs --rig FILE, which `ocr-rt calibrate rig` makes.{served}")
    devices, operator = _devices(request, rig), stack.enter_context(at_terminal())
    if not request.dry_run:
        refusals.require_fit(host, rig, request.made_for, [kind_of(device) for device in devices.values()])
        refusals.require_real_time(host)
        if request.needs_keys or (request.episodes > 1 and not scene):
            operator.require("to start and judge each episode")
        elif not request.yes:
            operator.require("to agree to the arm's moving, unless --yes does")
    franka = stack.enter_context(closing(Franka(host, None if request.dry_run else rig)))
    franka.require_tool(rig.flange_from_tool, "the rig's")
    franka.limits = rig.limits
    cameras, specs = _open_cameras(stack, devices, rig, request.with_depth, scene)
    if request.needs_poses:
        refusals.require_calibrated(specs)
    rig = rig.model_copy(update={"cameras": specs, "sim_task": scene.rig.sim_task if scene else None})
    arguments = cameras, specs, franka, rig, operator, request.dry_run, request.yes
    return ServedStation(scene, *arguments) if scene else ArmStation(*arguments)


def _open_cameras(
    stack: ExitStack, devices: dict[str, str], known: Rig | None, with_depth: bool, scene: RemoteScene | None
) -> tuple[dict[str, Camera], tuple[CameraSpec, ...]]:
    cameras, specs = dict[str, Camera](), []
    for name, device in devices.items():
        listed = known.cameras if known else ()
        stored = next(
            (each for each in listed if each.device == device), next((e for e in listed if e.name == name), None)
        )
        if kind_of(device) != "sim":
            camera, spec = open_device(device, name, (stored.width, stored.height) if stored else SIZE, with_depth)
            cameras[name] = stack.enter_context(closing(camera))
        elif scene:
            cameras[name], spec = scene.camera(device.partition(":")[2] or name, name, with_depth)
        else:
            raise UsageError("--camera sim with a Franka shows the scene of `ocr-rt sim serve`, which is not running.")
        if stored := next(
            (each for each in listed if each.device == spec.device), stored
        ):  # a calibration holds only for the very camera that it was made with
            pose = stored.mount_from_camera if stored.device == spec.device else spec.mount_from_camera
            spec = spec.model_copy(update={"mount": stored.mount, "mount_from_camera": pose})
        specs.append(spec)
    return cameras, tuple(specs)
