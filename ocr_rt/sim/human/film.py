"""Filming the person with a phone that somebody carries, with the errors that a phone and a hand model make."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.episodes.hand_track import hand_file, write_hand_track
from ocr_rt.episodes.pictures import files_in
from ocr_rt.episodes.record3d import write_r3d
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame
from ocr_rt.sim.camera import SimCamera, add_cameras, looking
from ocr_rt.sim.human.hand import add_hand, gesture, pose_hand
from ocr_rt.sim.human.scene import AtHome
from ocr_rt.sim.tasks import HUMAN_TASK
from ocr_rt.sim.world import set_drawing
from ocr_rt.terminal.output import progress

FPS = 10.0
# Standard deviations, on each axis.
HAND_BIAS, HAND_JITTER, _OPENING_JITTER = 0.009, 0.006, 0.005  # m: for a whole episode, and from frame to frame
_DEPTH_JITTER, _DEPTH_WARP = 0.003, 0.005  # m; and a share of the depth, smooth across the image
_DRIFT, _TURN_DRIFT = 0.003, np.radians(0.2)  # m and rad, in the root of a second
_DEPTH_SIZE, _LOSSES, _LOST_FRAMES = (256, 192), 2, 2


class Shoot:
    """One episode."""

    def __init__(self, seed: int, episode: int) -> None:
        self._random = random = np.random.default_rng([DEMONSTRATION, seed, episode])
        self.task, spec = AtHome(random), mujoco.MjSpec()
        set_drawing(spec)
        self.task.furnish(spec)
        add_hand(spec, random)
        add_cameras(spec, {"phone": ((1, 0, 1), (0, 0, 0))})
        self._data = data = mujoco.MjData(model := spec.compile())
        self.task.lay_out(data, random)
        self.camera = SimCamera(model, data, "phone", with_depth=True)
        self.camera.seed(random)
        self.thing, container = (data.joint(name).qpos[:3].copy() for name in ("rubbish", "bin"))
        self.rim = container + np.array([0, 0, self.task.props["bin"].height])
        side = random.uniform(0, 2 * np.pi)
        self._heading = side + random.uniform(0.5, 1.5) * np.pi
        self.gesture = gesture(self.thing, 1.8 * self.thing[2], self.rim, self._heading, FPS, random)

        count = len(self.gesture.positions)
        around = side + np.linspace(-1, 1, count) * random.choice([-1, 1]) * random.uniform(0.2, 0.45)
        first, last = np.radians(random.uniform(30, 65) + random.uniform(-6, 6, 2))
        above = np.linspace(first, last, count)
        outwards = np.column_stack([np.cos(around) * np.cos(above), np.sin(around) * np.cos(above), np.sin(above)])
        subject = (self.thing + self.rim) / 2 + np.cumsum(random.normal(0, 0.003, (count, 3)), axis=0)
        self.poses = list(map(looking, subject + random.uniform(0.7, 0.95) * outwards, subject))

    def show(self, number: int) -> None:
        data, motion = self._data, self.gesture
        pose_hand(data, motion.positions[number], motion.openings[number], self._heading)
        place = motion.positions[min(max(number, motion.grasp), motion.release)].copy()
        place[2] = max(place[2] - 4.9 * (max(0, number - motion.release) / FPS) ** 2, self.thing[2] + 0.01)
        data.joint("rubbish").qpos[:3] = self.thing if number < motion.grasp else place
        self.camera.move(self.poses[number])

    def frames(self) -> Iterator[Frame]:
        """Their poses are in the frame of the phone's odometry, which starts anywhere and drifts."""
        random, step = self._random, FPS**-0.5
        origin = Pose(random.normal(0, 1, 3), Rotation.from_euler("z", random.uniform(0, 2 * np.pi)).as_quat())
        slip, turn = np.cumsum(random.normal(0, step, (2, len(self.poses), 3)), axis=1)
        for number, pose in enumerate(self.poses):
            self.show(number)
            frame, error = self.camera.newest(), Pose(_DRIFT * slip[number], _turned(_TURN_DRIFT * turn[number]))
            depth = cv2.resize(frame.depth, _DEPTH_SIZE, interpolation=cv2.INTER_AREA)  # edges smear, as a phone's do
            depth *= cv2.resize(random.normal(1, _DEPTH_WARP, (3, 4)), _DEPTH_SIZE)
            depth += random.normal(0, _DEPTH_JITTER, depth.shape)
            yield replace(frame, depth=depth, lens=self.camera.spec.intrinsics, base_from_camera=origin * pose * error)

    def hand_track(self) -> np.ndarray:
        random, motion = self._random, self.gesture
        seen = motion.positions + random.normal(0, HAND_BIAS, 3) + random.normal(0, HAND_JITTER, motion.positions.shape)
        local = [pose.undo(each) for pose, each in zip(self.poses, seen, strict=True)]
        track = np.column_stack([local, motion.openings + random.normal(0, _OPENING_JITTER, len(seen))])
        for start in random.integers(len(track), size=_LOSSES):
            track[start : start + _LOST_FRAMES] = np.nan
        return track

    def close(self) -> None:
        self.camera.close()


def first_look(seed: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
    """An episode's first frame, and its true labels."""
    with closing(Shoot(seed, episode)) as shoot:
        shoot.show(0)
        return shoot.camera.newest().rgb, shoot.camera.true_labels(shoot.task.objects)


def film(folder: Path, episodes: int, seed: int) -> int:
    """Adds that many Record3D files to the folder, and returns how many it then holds."""
    there = files_in(folder, {".r3d"})
    numbers = (number for number in range(len(there) + episodes) if not _name(folder, number).exists())
    for number, _ in progress(zip(numbers, range(episodes), strict=False), "Filming", episodes):
        with closing(Shoot(seed, number)) as shoot:
            write_hand_track(hand_file(_name(folder, number)), shoot.hand_track())
            write_r3d(_name(folder, number), shoot.frames(), FPS, HUMAN_TASK)
    return len(there) + episodes


def _name(folder: Path, number: int) -> Path:
    return folder / f"episode_{number:03d}.r3d"


def _turned(rotation_vector: np.ndarray) -> np.ndarray:
    return Rotation.from_rotvec(rotation_vector).as_quat()
