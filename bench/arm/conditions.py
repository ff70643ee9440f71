"""`python -m bench.arm.conditions`: the demo's task over libfranka's protocol, on an arm that is not ideal.

The rig has the default limits, and declares nothing.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from unittest.mock import patch

import numpy as np
from typer import Option

from ocr_rt import cli
from ocr_rt.errors import choose
from ocr_rt.rig import Limits
from ocr_rt.rig.file import write_rig
from ocr_rt.sim.tasks import TASKS
from ocr_rt.sim.tasks.rubbish_in_bin import RubbishInBin
from ocr_rt.terminal.program import main_of

from ..table import table
from .server import serving

import mujoco  # isort: skip

_TASK, _HOST = "rubbish-in-bin", "127.0.0.1"
_GRASP_HEIGHT, _FINGERTIPS = 0.018, 0.0089  # m: of the demonstrated grasp, and by which the fingers outreach the tool
_EARLY = 0.005, 0.012  # m
_FINGERS_ONLY = 2  # a bit of MuJoCo's contact types


class HeavyRubbish(RubbishInBin):
    def furnish(self, spec: mujoco.MjSpec) -> None:
        super().furnish(spec)
        spec.body("rubbish").geoms[0].mass = 1.0


class StiffJoints(RubbishInBin):
    def furnish(self, spec: mujoco.MjSpec) -> None:
        super().furnish(spec)
        for joint in spec.joints[:7]:
            joint.frictionloss *= 2


class EarlySurface(RubbishInBin):
    """The wall becomes a plane that stops the fingers short of the grasp. The camera still draws a wall."""

    def furnish(self, spec: mujoco.MjSpec) -> None:
        super().furnish(spec)
        plane = spec.geom("wall")
        plane.type, plane.contype = mujoco.mjtGeom.mjGEOM_PLANE, _FINGERS_ONLY
        # MuJoCo bounds it once, here. Raised above this, it would be met late, and with the force of that depth.
        plane.pos = [0, 0, _GRASP_HEIGHT - _FINGERTIPS + max(_EARLY)]
        for geom in (*spec.body("left_finger").geoms, *spec.body("right_finger").geoms):
            geom.conaffinity |= _FINGERS_ONLY

    def lay_out(self, data: mujoco.MjData, random: np.random.Generator) -> None:
        super().lay_out(data, random)
        height = _GRASP_HEIGHT - _FINGERTIPS + random.uniform(*_EARLY)
        data.model.geom("wall").pos[2] = data.geom("wall").xpos[2] = height


CONDITIONS = {
    "ideal": RubbishInBin,
    "holding 1 kg": HeavyRubbish,
    "a surface 5 to 12 mm early": EarlySurface,
    "twice the friction": StiffJoints,
}


def measure(condition: str, engine: Path, episodes: int, seed: int) -> dict[str, float]:
    with patch.dict(TASKS, {_TASK: CONDITIONS[condition]}), serving(_HOST) as server, TemporaryDirectory() as folder:
        rig, report = Path(folder) / "rig.ini", Path(folder) / "report.json"
        defaults = Limits(workspace=server.world.rig.limits.workspace)
        write_rig(rig, server.world.rig.model_copy(update={"limits": defaults}))
        options = {"engine": engine, "robot": f"franka:{_HOST}", "camera": "sim", "rig": rig, "report": report}
        words = [f"--{name}={value}" for name, value in (options | {"episodes": episodes, "seed": seed}).items()]
        subprocess.run([sys.executable, "-m", "ocr_rt.run", "--yes", *words], stdin=subprocess.DEVNULL)
        successes = json.loads(report.read_text())["successes"]
        return {"successes": successes, "of": episodes, "peak N": round(server.protocol.peak_force, 1)}


def conditions(
    engine: cli.Engine,
    episodes: cli.Episodes = 10,
    seed: cli.Seed = 0,
    only: Annotated[list[str] | None, Option(help="A condition to run, in place of all.")] = None,
    as_json: cli.Json = False,
) -> None:
    """Score the demo's plan under each condition. A stop of the run fails every episode that is left."""
    rows = {name: measure(choose("--only", name, CONDITIONS), engine, episodes, seed) for name in only or CONDITIONS}
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(conditions)
