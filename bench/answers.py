"""`python answers.py PLAN FRAMES.npy OUTPUT.npz [--exact]`: a plan's labels and keyframes, to compare two machines."""

import platform
import sys

import numpy as np

import ocr_rt
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState

plan, frames, output, *options = sys.argv[1:]
pipeline, labels, positions = ocr_rt.load(plan, "openvino", exact="--exact" in options), [], []
state = RobotState(Pose.from_vector([0.4, 0, 0.3, 1, 0, 0, 0]), 0.08, False)
for rgb in np.load(frames):
    pipeline.reset()
    points = pipeline.act(Observation({"front": Frame(rgb)}, state)).points
    labels.append(pipeline.trace().labels["front"])
    positions.append([point.base_from_tool.position for point in points])
how = f"{platform.machine()}, Python {platform.python_version()}, {pipeline.shortcuts_in_use}"
np.savez(output, labels=labels, positions=positions, how=how)
