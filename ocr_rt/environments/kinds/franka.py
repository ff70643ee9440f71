"""`--robot franka:HOST`: a real Franka, or the one that `ocr-rt sim serve` simulates."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from ocr_rt.cameras.devices import kind_of
from ocr_rt.control import teleoperation
from ocr_rt.control.environment import RunOptions
from ocr_rt.environments.cameras import choose_devices, open_cameras
from ocr_rt.environments.demonstrations import RATE_HZ
from ocr_rt.environments.franka.arm import ArmEnvironment
from ocr_rt.environments.franka.by_person import record_person
from ocr_rt.environments.franka.served import ServedEnvironment
from ocr_rt.episodes.recorder import Recorder
from ocr_rt.errors import UsageError, choose
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.instructions import instruction_index
from ocr_rt.rig import Rig
from ocr_rt.rig.file import read_rig
from ocr_rt.robots.franka import refusals
from ocr_rt.robots.franka.client import Franka
from ocr_rt.sim.remote import RemoteScene
from ocr_rt.terminal.operator import Operator, at_terminal

_SLOWEST_BY_PERSON_HZ = 5


def has_devices(options: RunOptions, plan: Plan) -> bool:
    return True


def open_environment(stack: ExitStack, options: RunOptions, plan: Plan | None) -> ArmEnvironment:
    options.take_only("rig", "cameras", "dry_run")
    host = refusals.require_host(options.robot or "")
    policy = plan.manifest.require_pose_policy() if plan else None
    if policy and not options.dry_run:
        refusals.require_fit_policy(policy, options.rate_hz)
    server = RemoteScene.find(host) if refusals.is_loopback(host) else None
    if server:
        stack.callback(server.close)
    elif policy:
        instruction_index(policy, options.instruction)  # since nothing else will give one
    rig = _find_rig(options, host, server)
    devices = choose_devices(plan.manifest.perception.cameras if plan else (), options.cameras, rig)
    operator = stack.enter_context(at_terminal())
    if not options.dry_run:
        refusals.require_fit(
            host, rig, plan.manifest.rig if plan else None, [kind_of(each) for each in devices.values()]
        )
        refusals.require_real_time(host)
        _require_operator(operator, options, is_recording=plan is None, is_served=server is not None)

    franka = stack.enter_context(closing(Franka(host, None if options.dry_run else rig)))
    franka.require_tool(rig.flange_from_tool, "the rig's")
    franka.limits = rig.limits
    cameras, specs = open_cameras(stack, devices, rig, options.with_depth, server)
    if policy and policy.inputs == "points":
        refusals.require_calibrated(specs)
    rig = rig.model_copy(update={"cameras": specs, "sim_task": server.rig.sim_task if server else None})
    arguments = cameras, franka, rig, operator, options, plan
    return ServedEnvironment(server, *arguments) if server else ArmEnvironment(*arguments)


def record(folder: Path, options: RunOptions) -> int:
    control, rate_hz = choose("--control", options.control, teleoperation.HELP), options.rate_hz or RATE_HZ
    if rate_hz < _SLOWEST_BY_PERSON_HZ:
        raise UsageError(f"--rate {rate_hz:g} is too slow to drive an arm by. Give {_SLOWEST_BY_PERSON_HZ} or more.")
    with ExitStack() as stack:
        device = stack.enter_context(teleoperation.open_device(control, rate_hz))
        arm = open_environment(stack, replace(options, with_depth=True), None)
        recorder = Recorder(folder, arm.recording_setup(rate_hz))
        record_person(arm, recorder, device, control, options.episodes)
    return recorder.episodes


def _find_rig(options: RunOptions, host: str, server: RemoteScene | None) -> Rig:
    if options.rig:
        return read_rig(options.rig)
    if server:
        return server.rig
    hint = " Or start `ocr-rt sim serve`, which brings its own." if refusals.is_loopback(host) else ""
    raise UsageError(f"A Franka needs --rig FILE, which `ocr-rt calibrate rig` makes.{hint}")


def _require_operator(operator: Operator, options: RunOptions, is_recording: bool, is_served: bool) -> None:
    if is_recording or (options.episodes > 1 and not is_served):
        operator.require("to start and judge each episode")
    elif not options.yes:
        operator.require("to agree to the arm's moving, unless --yes does")
