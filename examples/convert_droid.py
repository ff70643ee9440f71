"""Converts Ctrl-World's DROID episodes to a recording: python examples/convert_droid.py EPISODES RECORDING"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.episodes.video import Video
from ocr_rt.episodes.writer import write_episode

for path in sorted(Path(sys.argv[1]).glob("*/annotation.json")):
    notes = json.loads(path.read_text())
    states = np.array(notes["states"])  # the flange's x, y, z, roll, pitch, yaw; and the gripper, open at 0
    videos = {name: Video.open(path.with_name(f"{n}.mp4")) for n, name in enumerate(["left", "right", "wrist"])}
    write_episode(
        sys.argv[2],
        images={name: video.read(range(len(states))) for name, video in videos.items()},
        poses=np.hstack([states[:, :3], Rotation.from_euler("xyz", states[:, 3:6]).as_quat()]),
        closed=states[:, 6] > 0.3,
        joints=np.array(notes["joints"])[:, :7],
        fps=videos["left"].fps,
        robot="panda",
        flange_from_tool=(0, 0, 0, 0, 0, 0, 1),
        instruction=notes["texts"][0],
    )
