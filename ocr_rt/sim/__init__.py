"""A Franka and its tasks in MuJoCo."""

import os
import sys

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # needs no display
