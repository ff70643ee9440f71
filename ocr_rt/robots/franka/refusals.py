"""What is refused before a real arm is even contacted."""

import ipaddress
import os
import resource
from collections.abc import Sequence
from pathlib import Path

from ocr_rt.errors import RobotError, UsageError
from ocr_rt.policy.spec import PolicySpec
from ocr_rt.rig import HUMAN, CameraSpec, Rig, same_pose

INSTALLING = (
    "PyPI's franky is for an FR3 with system 5.9 or later, on x86-64. For a Panda, an older system or a Jetson, see "
    "https://timschneider42.github.io/franky/getting-started/installation.html"
)
_RATE_FACTOR = 3
_PRIORITY = 99  # what libfranka asks for


def require_host(robot: str) -> str:
    kind, _, host = robot.partition(":")
    if kind != "franka" or not host:
        raise UsageError(f"--robot {robot} names no Franka. Give franka:HOST, as in franka:172.16.0.2.")
    return host


def is_loopback(host: str) -> bool:
    """By its spelling: any other name may stand for a real robot."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def lacks_real_time(marker: Path = Path("/sys/kernel/realtime")) -> str | None:
    if not (marker.exists() and marker.read_text().strip() == "1"):
        return "this is not a PREEMPT_RT kernel"
    allowed = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    if os.geteuid() and 0 <= allowed < _PRIORITY:
        return f"this user's `ulimit -r` is {allowed}, and must be {_PRIORITY}"
    return None


def require_fit(host: str, rig: Rig, made_for: Rig | None, camera_kinds: Sequence[str]) -> None:
    """`made_for` is the rig of the plan that will drive, if one will."""
    if made_for and not same_pose(made_for.flange_from_tool, rig.flange_from_tool):
        raise RobotError("The plan was made with another tool frame than the rig's. Record and train with this tool.")
    if is_loopback(host):
        return
    if unreal := [kind for kind in camera_kinds if kind in ("sim", "file")]:
        source = "a simulated camera" if unreal[0] == "sim" else "a file"
        raise UsageError(f"A real arm never moves from {source}. Give --camera realsense or webcam, or --dry-run.")
    if made_for and made_for.sim_task:
        raise RobotError("A real arm never moves by a plan made in simulation. Record and train on this rig.")
    if made_for and made_for.robot not in (rig.robot, HUMAN):
        raise RobotError(f"The plan was made for another robot: {made_for.robot}, and the rig's is {rig.robot}.")


def require_fit_policy(policy: PolicySpec, rate_hz: float | None) -> None:
    if not policy.beats_standing_still:
        raise RobotError(
            "The plan's policy predicts its demonstrations no better than standing still, so it will not move a "
            "Franka. Record more demonstrations, or train for more --steps."
        )
    lowest, highest = policy.rate_hz / _RATE_FACTOR, policy.rate_hz * _RATE_FACTOR
    if rate_hz is not None and not lowest <= rate_hz <= highest:
        raise UsageError(
            f"--rate {rate_hz:g} is far from the demonstrations' {policy.rate_hz:g} Hz. For a Franka, give one from "
            f"{lowest:.3g} to {highest:.3g}."
        )


def require_calibrated(cameras: Sequence[CameraSpec]) -> None:
    """For a point cloud, of the cameras as they were opened: a calibration is theirs only if it has their serial."""
    for camera in cameras:
        if not (camera.depth_scale and camera.intrinsics):
            raise UsageError(
                f"The plan's policy reads a point cloud, and {camera.device} gives no depth. Use a RealSense."
            )
        if not camera.mount_from_camera:
            raise RobotError(
                f"The plan's policy reads a point cloud, and the rig has no hand-eye calibration for {camera.device}. "
                "Run `ocr-rt calibrate hand-eye` with that camera and --rig."
            )


def require_real_time(host: str) -> None:
    if not is_loopback(host):
        require_real_time_here()


def require_real_time_here() -> None:
    if cause := lacks_real_time():
        raise RobotError(
            f"A real arm needs real-time scheduling, and {cause}. "
            "See https://frankarobotics.github.io/docs/libfranka/docs/real_time_kernel.html"
        )
