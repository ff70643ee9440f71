"""franka-sim, which enforces a real controller's limits. It needs NumPy 1, so it runs in a Python of its own.

Given the FR3's MJCF and a host, it serves until its input ends. It then prints what its physics measured, as JSON.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import mujoco
import numpy as np

_STEADY = 0.25  # s, over which a push is averaged


def without_hand(source: Path, target: Path) -> None:
    """franka-sim's arm ends at the flange."""
    root = (tree := ElementTree.parse(source)).getroot()
    for compiler in root.iter("compiler"):
        compiler.set("meshdir", str(source.parent / "meshes"))
    for parent in list(root.iter()):
        for child in list(parent):
            if child.get("name") == "hand" or child.tag in ("tendon", "equality", "keyframe"):
                parent.remove(child)
    tree.write(target)


def main(mjcf: Path, host: str, folder: Path) -> None:
    without_hand(mjcf, folder / "fr3.xml")
    os.environ["FR3_MJCF"] = str(folder / "fr3.xml")
    from franka_sim import FrankaSimServer

    server = FrankaSimServer(host=host, enforce_motion_limits=True, enforce_comm_constraints=True)
    threading.Thread(target=server.start, daemon=True).start()
    physics, step, samples = server.physics_sim, mujoco.mj_step, []

    def measured(model: mujoco.MjModel, data: mujoco.MjData, *more: int) -> None:
        step(model, data, *more)
        velocity, force, push = np.zeros(6), np.zeros(6), 0.0
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, physics.ee_body_id, velocity, 0)
        for contact in range(data.ncon):
            mujoco.mj_contactForce(model, data, contact, force)
            push += force[0] * (model.geom_bodyid[data.contact.geom[contact]].max() > 1)
        samples.append((np.linalg.norm(velocity[3:]), np.linalg.norm(velocity[:3]), push))

    time.sleep(3)
    mujoco.mj_step = measured
    print("ready", flush=True)
    sys.stdin.read()
    speed, turn_rate, force = np.array(samples).T
    window = round(_STEADY / physics.model.opt.timestep)
    steady = np.lib.stride_tricks.sliding_window_view(force, window).min(axis=1)
    figures = {"speed": speed, "turn rate": turn_rate, "steady force": steady, "impact force": force}
    print(json.dumps({name: float(values.max()) for name, values in figures.items()}), flush=True)
    os._exit(0)  # its threads would keep it alive


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), sys.argv[2], Path(temporary))
