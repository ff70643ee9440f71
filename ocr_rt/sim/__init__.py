"""A Franka and its tasks in MuJoCo.

Load whatever needs torch before opening a World. Mesa's renderer and torch's Triton each bring an LLVM, and
importing Triton second crashes the process.
"""

import os
import sys

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # needs no display
