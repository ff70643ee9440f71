"""`ocr-rt calibrate hand-eye`: where a camera is, on the hand or in the base's frame."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.devices import open_device
from ocr_rt.errors import SourceError, UsageError, choose
from ocr_rt.geometry import Pose
from ocr_rt.observation import RobotState
from ocr_rt.rig import CameraSpec, Rig
from ocr_rt.rig.file import read_rig, store_camera_pose
from ocr_rt.robots.franka.client import Franka
from ocr_rt.robots.franka.refusals import require_host
from ocr_rt.storage.files import require_unprotected, write_bytes
from ocr_rt.terminal.operator import ENTER, Operator, at_terminal
from ocr_rt.terminal.output import progress, say

from . import captures
from .boards import Board, parse_board
from .reading import read_once
from .solver import Solution, View, solve

MOUNTS = {"eye-in-hand": "tool", "eye-to-hand": "base"}
MAX_RESIDUAL_MM, MAX_RESIDUAL_DEG = 15.0, 5.0
_STILL = 0.02  # rad/s


def calibrate_hand_eye(
    folder: Path, setup: str, board_text: str, rig_file: Path | None, camera: str | None, robot: str | None
) -> Solution:
    mount, board = MOUNTS[choose("--setup", setup.lower(), MOUNTS)], parse_board(board_text)
    rig = read_rig(rig_file) if rig_file else None
    spec = _which_camera(rig, camera) if rig else None
    if rig_file:
        require_unprotected(rig_file)
    if robot:
        if not (rig and spec):
            raise UsageError("Capturing live needs --rig, which names the camera.")
        _capture_live(folder, board, require_host(robot), rig, spec)
    solution = solve(list(_views(folder, board, mount)))
    if solution.outliers:
        say(f"Dropped as outliers: {', '.join(solution.outliers)}.")
    if solution.residual_mm > MAX_RESIDUAL_MM or solution.residual_deg > MAX_RESIDUAL_DEG:
        raise SourceError(
            f"The views disagree by {solution.residual_mm:.0f} mm and {solution.residual_deg:.1f} degrees, so there is "
            "no result. Check --setup, the board's size, and that poses are the end effector's in the base's frame."
        )
    if rig_file and spec:
        pose = tuple(Pose.from_matrix(solution.mount_from_camera).vector.tolist())
        store_camera_pose(rig_file, spec.name, mount, pose)
        say(f"Wrote {rig_file}.")
    return solution


def _which_camera(rig: Rig, name: str | None) -> CameraSpec:
    if not (cameras := {each.name: each for each in rig.cameras}):
        raise UsageError("The rig file has no camera to store a calibration for. Add a [camera NAME] to it.")
    return cameras[choose("--camera", name or (rig.cameras[0].name if len(cameras) == 1 else ""), cameras)]


def _views(folder: Path, board: Board, mount: str) -> Iterator[View]:
    (lens, made_for), poses, missed = captures.read_lens(folder), captures.read_poses(folder), []
    for path, pose in progress(poses.items(), "Finding the board", len(poses)):
        if (grey := cv2.imdecode(np.frombuffer(path.read_bytes() or b" ", np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
            raise SourceError(f"{path} cannot be read as a picture.")
        if grey.shape[::-1] != made_for:
            size, expected = (f"{width}x{height}" for width, height in (grey.shape[::-1], made_for))
            raise SourceError(f"{path} is {size}, and {captures.CAMERA} is for {expected}.")
        if found := board(grey):
            yield View(
                path.name, pose.matrix if mount == "tool" else np.linalg.inv(pose.matrix), found[0], lens.rays(found[1])
            )
        else:
            missed.append(path.name)
    if missed:
        say(f"The board is not found in: {', '.join(missed)}.")


def _capture_live(folder: Path, board: Board, host: str, rig: Rig, stored: CameraSpec) -> None:
    with at_terminal() as operator:
        operator.require("to capture each view")
        camera, spec = open_device(stored.device, stored.name, (stored.width, stored.height), with_depth=False)
        with closing(camera):
            with closing(Franka(host, None)) as franka:
                franka.require_tool(rig.flange_from_tool, "the rig's")
            if not (folder / captures.CAMERA).exists():
                if spec.intrinsics is None:
                    raise UsageError(f"{spec.device} does not know its lens. Put its {captures.CAMERA} in {folder}.")
                captures.write_lens(folder, spec)
            capture(folder, board, camera, partial(read_once, host, Franka.state), operator)


def capture(
    folder: Path, board: Board, camera: Camera, read: Callable[[], RobotState | None], operator: Operator
) -> None:
    """Adds to the folder. The robot is only read."""
    poses = captures.read_poses(folder) if (folder / captures.POSES).exists() else {}
    keys = {ENTER: "capture", "d": "done"}
    while operator.ask(f"{len(poses)} views. Guide the arm to a new place and tilt, and let go.", keys) == ENTER:
        state, frame = read(), camera.newest()
        if frame is None:
            return
        if state is None:
            continue
        if (np.abs(state.joint_speeds) > _STILL).any():
            say("The arm is still moving.")
        elif board(cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)) is None:
            say("The board is not found.")
        else:
            path = next(free for number in count() if not (free := folder / f"view_{number:03d}.png").exists())
            write_bytes(path, cv2.imencode(".png", frame.rgb[..., ::-1])[1].tobytes())
            poses[path] = state.base_from_tool
            captures.write_poses(folder, poses)
