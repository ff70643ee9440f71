"""The SO-101's demonstrations, written by LeRobot itself."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from ocr_rt.policy.columns import ACTION, IMAGES, STATE, TASK
from ocr_rt.sim.pointing import typed_box
from ocr_rt.terminal.program import main_of

from .so101 import CAMERAS, FPS, MOTORS, OBJECTS, So101


def demonstrate(folder: Path, episodes: int = 50, clearance: float = 0) -> None:
    """Write a data set, and print the objects as a roboticist would point at them."""
    features = {key: {"dtype": "float32", "shape": (len(MOTORS),), "names": list(MOTORS)} for key in (STATE, ACTION)}
    for camera, shape in CAMERAS.items():
        features[IMAGES + camera] = {"dtype": "video", "shape": shape, "names": ["height", "width", "channels"]}
    encoder = RGBEncoderConfig(vcodec="h264", preset="veryfast")
    data = LeRobotDataset.create(
        "local/so101",
        FPS,
        features,
        folder,
        "so101_follower",
        rgb_encoder=encoder,
        streaming_encoding=True,
        encoder_drop_on_full=False,
    )
    with closing(So101()) as arm:
        attempts = ((layout, arm.demonstration(layout, clearance)) for layout in count())
        shown = list(islice((each for each in attempts if _succeeds(arm, *each)), episodes))
        for layout, actions in shown:
            for action in _played(arm, layout, actions):
                frame = {IMAGES + camera: arm.picture(camera) for camera in CAMERAS}
                data.add_frame(frame | {STATE: np.float32(arm.state), ACTION: np.float32(action), TASK: "block on mat"})
            data.save_episode()
        data.finalize()
        print(json.dumps([each for camera in CAMERAS for each in _pointed_at(arm, *shown[0], camera)]))


def _played(arm: So101, layout: int, actions: np.ndarray) -> Iterator[np.ndarray]:
    """Each action, before it is taken."""
    arm.reset(layout)
    for frame, action in enumerate(actions, 1):
        yield action
        arm.command(action)
        arm.run_until(frame / FPS)


def _succeeds(arm: So101, layout: int, actions: np.ndarray) -> bool:
    return any(arm.has_succeeded for _ in _played(arm, layout, actions))


def _pointed_at(arm: So101, layout: int, actions: np.ndarray, camera: str) -> Iterator[str]:
    """A box for each object, in the first frame that shows at least half as much of it as any does."""
    truths = np.array([arm.truth(camera) for _ in _played(arm, layout, actions)])
    for label, name in enumerate(OBJECTS, 1):
        areas = (truths == label).sum(axis=(1, 2))
        frame = int(np.argmax(areas >= areas.max() / 2))
        yield f"{name}={typed_box(truths[frame] == label)}@{camera}:{frame}"


if __name__ == "__main__":
    main_of(demonstrate)
