"""`ocr-rt calibrate rig`: a rig file, from places that the operator guides the arm to. The robot is only read."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from ocr_rt.cameras.devices import SIZE, open_device
from ocr_rt.errors import UsageError
from ocr_rt.geometry import Pose
from ocr_rt.rig import CameraSpec, Limits, Rig, Workspace
from ocr_rt.rig.file import write_rig
from ocr_rt.robots.franka.client import Franka
from ocr_rt.robots.franka.refusals import require_host
from ocr_rt.terminal.operator import ENTER, Operator, at_terminal
from ocr_rt.terminal.output import say

from .reading import read_once

_ABOVE_TABLE = 0.003  # m that the tool keeps


def make_rig(output: Path, robot: str, devices: Sequence[str]) -> None:
    if output.exists() or not output.parent.is_dir():
        raise UsageError(f"{output} exists, or its folder does not. Edit it, or choose another name.")
    with at_terminal() as operator:
        operator.require("to guide you through it")
        host = require_host(robot)
        with closing(Franka(host, None)) as franka:
            tool = franka.flange_from_tool
        cameras = tuple(_camera(operator, device, index) for index, device in enumerate(devices))
        model = {"f": "fr3", "p": "panda"}[operator.ask("Which robot is it?", {"f": "FR3", "p": "Panda"})]

        def place(where: str, *more: tuple[str, str]) -> Pose | None:
            while operator.ask(f"Guide the tool {where}, and let go.", dict([(ENTER, "there"), *more])) == ENTER:
                if state := read_once(host, Franka.state):
                    return state.base_from_tool
            return None

        poses = [place("until it touches the table"), place("to where demonstrations should start")]
        poses += [place("to a corner of the space that it may use, high or low"), place("to the opposite corner")]
        while corner := place("to any further corner", ("d", "done")):
            poses.append(corner)
    table, home, *_ = points = [pose for pose in poses if pose]
    positions, height = np.array([pose.position for pose in points]), float(table.position[2])
    low, high = positions.min(axis=0), positions.max(axis=0)
    if home.position[2] < height + _ABOVE_TABLE:
        raise UsageError("The start is no higher than the table, so nothing was written. Begin again.")
    limits = Limits(workspace=Workspace(low=(low[0], low[1], height + _ABOVE_TABLE), high=tuple(high)))
    write_rig(
        output,
        Rig(
            robot=model,
            flange_from_tool=tool,
            limits=limits,
            table_height=height,
            home=tuple(home.vector),
            cameras=cameras,
        ),
    )
    say(f"Wrote {output}, with the workspace {limits.workspace}. Read its speeds and forces through.")


def _camera(operator: Operator, device: str, index: int) -> CameraSpec:
    camera, spec = open_device(device, f"camera{index}", SIZE, with_depth=False)
    camera.close()
    fixed = operator.ask(f"What is {spec.device} fixed to?", {"t": "the table or the room", "h": "the hand"})
    return spec.model_copy(update={"mount": "base" if fixed == "t" else "tool"})
