"""`--robot none`: cameras alone."""

from contextlib import ExitStack
from typing import cast

from ocr_rt.cameras.devices import kind_of
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.control.environment import Environment, RunOptions
from ocr_rt.environments.cameras import choose_devices, open_cameras
from ocr_rt.environments.kinds import sim
from ocr_rt.errors import UsageError
from ocr_rt.plan.archive import Plan
from ocr_rt.rig.file import read_rig


def has_devices(options: RunOptions, plan: Plan) -> bool:
    if options.cameras:
        return kind_of(options.cameras[0]) != "sim"
    return not (plan.manifest.rig and plan.manifest.rig.sim_task)


def open_environment(stack: ExitStack, options: RunOptions, plan: Plan) -> Environment:
    if not has_devices(options, plan):
        return sim.open_environment(stack, options, plan, with_robot=False)
    options.take_only("rig", "cameras")
    if options.episodes > 1:
        raise UsageError("--episodes is for a robot. A file is played once, as it is.")
    rig = read_rig(options.rig) if options.rig else plan.manifest.rig
    if rig and ":" in rig.robot and not options.cameras:
        raise UsageError(f"Give --robot {rig.robot}, in which the plan was made; or --camera, to watch its slots.")
    devices = choose_devices(plan.manifest.perception.cameras, options.cameras, rig)
    environment = Environment(*open_cameras(stack, devices, rig, with_depth=False))
    environment.rate_hz = min(cast(LiveCamera, camera).fps for camera in environment.cameras.values())
    return environment
