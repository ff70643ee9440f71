"""`python -m bench.arm.stream`: minutes of targets that jump about, some under the floor, against franka-sim."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
from scipy.spatial.transform import Rotation
from typer import Option

from ocr_rt.control.clock import WallClock
from ocr_rt.control.loop import Loop
from ocr_rt.errors import Hold
from ocr_rt.geometry import Pose
from ocr_rt.observation import Observation
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import Limits, Rig, Workspace
from ocr_rt.robots.franka.client import Franka
from ocr_rt.sim.franka import arm_file
from ocr_rt.storage.cache import cache_folder
from ocr_rt.terminal.program import main_of

HOST, RATE_HZ = "127.0.0.1", 30
LIMITS = Limits(workspace=Workspace(low=(0.3, -0.3, -0.1), high=(0.6, 0.3, 0.7)))
_JUMP_SECONDS, _BLOCK_EVERY, _BLOCK_SECONDS = (0.1, 3.0), 60.0, 9.0
_FLOOR = 0.107  # m: the height that franka-sim reports when the flange touches it, as `calibrate rig` would store
_UNDER_THE_FLOOR = [0.45, 0, -0.05]


def stream(
    seconds: Annotated[float, Option(min=1)] = 300,
    python: Annotated[Path, Option(help="For franka-sim, whose libraries need 3.12 or older.")] = Path(
        "/usr/bin/python3"
    ),
) -> None:
    """Print what the simulator's physics measured, and each time that the robot stopped itself, as JSON."""
    command = [_strict_python(python), Path(__file__).with_name("strict_server.py"), arm_file()]
    with subprocess.Popen([*command, HOST], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        next(line for line in server.stdout if line.startswith("ready"))
        holds = _drive(seconds)
        measured = json.loads(server.communicate()[0].splitlines()[-1])
    blocked = [each for each in holds if "blocked" in each]
    others = [each for each in holds if each not in blocked]
    print(json.dumps(measured | {"limits": LIMITS.model_dump(), "blocked": len(blocked), "reflexes": others}, indent=2))


def _drive(seconds: float) -> list[str]:
    clock, random, holds = WallClock(), np.random.default_rng(0), list[str]()
    rig = Rig(robot="fr3", flange_from_tool=(0, 0, 0, 0, 0, 0, 1), limits=LIMITS, table_height=_FLOOR)
    with closing(Franka(HOST, rig)) as franka:
        upright, began, due = franka.state().base_from_tool.rotation, clock.now(), 0.0
        target = franka.state().base_from_tool

        def pilot(_: Observation) -> Waypoints:
            nonlocal target, due
            if (now := clock.now() - began) % _BLOCK_EVERY > _BLOCK_EVERY - _BLOCK_SECONDS:
                target = Pose(np.array(_UNDER_THE_FLOOR), upright.as_quat())
            elif now > due:
                position = random.uniform([*LIMITS.workspace.low[:2], 0.25], LIMITS.workspace.high)
                turn = Rotation.from_rotvec(random.uniform(-1, 1, 3) * [0.3, 0.3, 0.8])
                target, due = Pose(position, (turn * upright).as_quat()), now + random.uniform(*_JUMP_SECONDS)
            return Waypoints((Waypoint(target, False),), done=False)

        def resume(hold: Hold) -> None:
            holds.append(str(hold))

        Loop({}, franka, clock, RATE_HZ, on_hold=resume).run(pilot, lambda _: None, seconds)
    return holds


def _strict_python(base: Path) -> Path:
    python = (folder := cache_folder("franka-sim")) / "bin/python"
    if not (folder / "installed").exists():
        subprocess.run([base, "-m", "venv", "--clear", "--without-pip", folder], check=True)
        pip = sys.executable, "-m", "pip", "--python", python
        subprocess.run([*pip, "install", "--quiet", "franka-sim==1.1.7"], check=True)
        (folder / "installed").touch()
    return python


if __name__ == "__main__":
    main_of(stream)
