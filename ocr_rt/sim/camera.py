"""The simulated camera."""

from collections.abc import Mapping, Sequence

import cv2
import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ocr_rt.errors import SetupError
from ocr_rt.geometry import Pose, from_axes
from ocr_rt.observation import Frame
from ocr_rt.rig import CameraSpec, Intrinsics, Point

WIDTH, HEIGHT = 640, 480
NOISE = 2.5  # standard deviation, in grey levels
_FIELD_OF_VIEW = 42.0  # degrees, vertically; a RealSense D435's
Views = Mapping[str, tuple[Point, Point]]  # from where, at what


def add_cameras(spec: mujoco.MjSpec, views: Views) -> None:
    spec.visual.global_.offwidth, spec.visual.global_.offheight = WIDTH, HEIGHT
    spec.visual.quality.offsamples = 0
    for name, (position, subject) in views.items():
        spec.worldbody.add_camera(
            name=name, pos=position, quat=_mujoco(looking(position, subject)), fovy=_FIELD_OF_VIEW
        )


def looking(position: ArrayLike, subject: ArrayLike) -> Pose:
    """A level camera."""
    forward = np.subtract(subject, position)
    right = np.cross(forward, [0, 0, 1])
    return from_axes(np.hstack([position, right, np.cross(forward, right)])[None])[0]


def _mujoco(camera: Pose) -> np.ndarray:
    return np.roll((camera.rotation * Rotation.from_euler("x", np.pi)).as_quat(), 1)


def view_spec(model: mujoco.MjModel, view: str, with_depth: bool) -> CameraSpec:
    focal, camera = HEIGHT / 2 / np.tan(np.radians(_FIELD_OF_VIEW) / 2), model.camera(view)
    opencv = Rotation.from_quat(np.roll(camera.quat, -1)) * Rotation.from_euler("x", np.pi)
    return CameraSpec(
        name=view,
        device=f"sim:{view}",
        width=WIDTH,
        height=HEIGHT,
        intrinsics=Intrinsics(fx=focal, fy=focal, cx=(WIDTH - 1) / 2, cy=(HEIGHT - 1) / 2),
        depth_scale=0.001 if with_depth else None,
        mount_from_camera=(*camera.pos, *opencv.as_quat()),
    )


def open_renderer(model: mujoco.MjModel, height: int, width: int) -> mujoco.Renderer:
    """Without shadows or reflections."""
    try:
        renderer = mujoco.Renderer(model, height, width)
    except Exception as error:  # each OpenGL library has errors of its own
        raise SetupError(
            f"MuJoCo cannot draw here ({error}). Run: sudo apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri"
        ) from error
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
    renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
    return renderer


class SimCamera:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, view: str, with_depth: bool) -> None:
        self.name, self._data, self.spec = view, data, view_spec(model, view, with_depth)
        self._renderer = open_renderer(model, HEIGHT, WIDTH)
        self._random = np.random.default_rng(0)
        # Drawing fresh noise would cost as much as the frame; a random stretch of this serves as well.
        self._noise = np.rint(self._random.normal(0, NOISE, 2 * HEIGHT * WIDTH * 3)).astype(np.int8)

    def seed(self, random: np.random.Generator) -> None:
        self._random = random

    def move(self, pose: Pose) -> None:
        """Also brings what it shows up to date with the joints."""
        camera = (model := self._renderer.model).camera(self.name)
        camera.pos, camera.quat = pose.position, _mujoco(pose)
        mujoco.mj_kinematics(model, self._data)
        mujoco.mj_camlight(model, self._data)

    def newest(self) -> Frame:
        renderer = self._renderer
        renderer.update_scene(self._data, self.name)
        clean = renderer.render()
        noise = self._noise[self._random.integers(clean.size) :][: clean.size].reshape(clean.shape)
        depth = None
        if self.spec.depth_scale:
            renderer.enable_depth_rendering()
            depth = renderer.render()
            renderer.disable_depth_rendering()
        return Frame(cv2.add(clean, noise, dtype=cv2.CV_8U), depth, self._data.time)

    def true_labels(self, bodies: Sequence[str]) -> np.ndarray:
        """uint8 (H, W): i where the i-th of `bodies` is seen. For scoring only."""
        renderer, model = self._renderer, self._renderer.model
        renderer.enable_segmentation_rendering()
        renderer.update_scene(self._data, self.name)
        geoms = renderer.render()[..., 0]
        renderer.disable_segmentation_rendering()
        labels = np.zeros(model.ngeom + 1, np.uint8)  # the last is for -1, where nothing is drawn
        for label, name in enumerate(bodies, 1):
            labels[:-1][model.geom_bodyid == model.body(name).id] = label
        return labels[geoms]

    def close(self) -> None:
        self._renderer.close()
