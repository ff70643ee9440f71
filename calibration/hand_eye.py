"""`ocr-rt calibrate hand-eye`: where a camera is, on the hand or in the base's frame."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.cameras.camera import Camera
from ocr_rt.cameras.devices import open_device
from ocr_rt.episodes.pictures import decode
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
from .boards import FORMS, Board, parse_board
from .lens_files import LENS_FILES, find_lens_file, read_lens, write_lens
from .reading import read_once
from .solver import Solution, solve
from .views import View

MOUNTS = {"eye-in-hand": "tool", "eye-to-hand": "base"}
_MOST_MISPRINTED = 0.1  # of a board's size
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
    solution = solve(_views(folder, board), is_on_hand=mount == "tool")
    if solution.outliers:
        say(f"Dropped as outliers: {', '.join(solution.outliers)}.")
    if solution.is_board_missized:
        _report_size(board, solution.board_scale)
    if rig_file and spec:
        pose = tuple(Pose.from_matrix(solution.mount_from_camera).vector.tolist())
        store_camera_pose(rig_file, spec.name, mount, pose)
        say(f"Wrote {rig_file}.")
    return solution


def _report_size(board: Board, scale: float) -> None:
    given = 1000 * board.side
    finding = f"By the arm's motion, the board's squares measure {given * scale:.1f} mm, and not {given:g}."
    if abs(scale - 1) > _MOST_MISPRINTED:
        raise SourceError(f"{finding} That is more than a printer does. Measure them, and correct --board.")
    say(f"{finding} The result allows for that.")


def _which_camera(rig: Rig, name: str | None) -> CameraSpec:
    if not (cameras := {each.name: each for each in rig.cameras}):
        raise UsageError("The rig file has no camera to store a calibration for. Add a [camera NAME] to it.")
    return cameras[choose("--camera", name or (rig.cameras[0].name if len(cameras) == 1 else ""), cameras)]


def _views(folder: Path, board: Board) -> list[View]:
    (lens, made_for), poses = read_lens(folder), captures.read_poses(folder)
    views, missed = [], []
    for path, pose in progress(poses.items(), "Finding the board", len(poses)):
        grey = cv2.cvtColor(decode(str(path), path.read_bytes()), cv2.COLOR_RGB2GRAY)
        if grey.shape[::-1] != made_for:
            size, expected = (f"{width}x{height}" for width, height in (grey.shape[::-1], made_for))
            raise SourceError(f"{path} is {size}, and the lens's file is for {expected}.")
        if found := board.find(grey):
            views.append(View(path.name, pose.matrix, found[0], lens.rays(found[1])))
        else:
            missed.append(path.name)
    if missed and not views:
        raise SourceError(f"The board is not found in any of the {len(missed)} images. Check --board. {FORMS}")
    if missed:
        say(f"The board is not found in: {', '.join(missed)}.")
    return views


def _capture_live(folder: Path, board: Board, host: str, rig: Rig, stored: CameraSpec) -> None:
    with at_terminal() as operator:
        operator.require("to capture each view")
        camera, spec = open_device(stored.device, stored.name, (stored.width, stored.height), with_depth=False)
        with closing(camera):
            with closing(Franka(host, None)) as franka:
                franka.require_tool(rig.flange_from_tool, "the rig's")
            if not find_lens_file(folder):
                if spec.intrinsics is None:
                    raise UsageError(f"{spec.device} does not know its lens. Put its {LENS_FILES[0]} in {folder}.")
                write_lens(folder, spec)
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
        elif board.find(cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)) is None:
            say("The board is not found.")
        else:
            path = next(free for number in count() if not (free := folder / f"view_{number:03d}.png").exists())
            write_bytes(path, cv2.imencode(".png", frame.rgb[..., ::-1])[1].tobytes())
            poses[path] = state.base_from_tool
            captures.write_poses(folder, poses)
