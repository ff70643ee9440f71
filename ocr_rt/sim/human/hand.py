"""The person's hand: how it looks, and how it moves a thing from one place to another."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.interpolate import PchipInterpolator

from ocr_rt.sim.tasks.shapes import GEOM

_OPEN, _RELAXED = 0.1, 0.07  # m between thumb and fingers
_DWELL = 0.5  # s, for the fingers to close or open
_WRIST = [0.085, 0, 0.095]  # from between the fingertips; x points to the person


@dataclass(frozen=True, eq=False)
class Gesture:
    positions: np.ndarray  # (T, 3), between the fingertips
    openings: np.ndarray  # (T)
    grasp: int  # frames
    release: int


def gesture(
    thing: np.ndarray, width: float, rim: np.ndarray, heading: float, fps: float, random: np.random.Generator
) -> Gesture:
    """Reaches for `thing` from `heading`, carries it in an arc, lets go above `rim`, and withdraws."""
    towards = np.array([np.cos(heading), np.sin(heading), 0])

    def up(low: float, high: float) -> np.ndarray:
        return np.array([*random.normal(0, 0.01, 2), random.uniform(low, high)])

    start, drop = thing + random.uniform(0.1, 0.3) * towards + up(0.1, 0.3), rim + up(0.04, 0.07)
    above = thing + 0.3 * (start - thing) * [1, 1, 0] + up(0.1, 0.16)
    apex = np.append((thing + random.uniform(0.1, 0.35) * (drop - thing))[:2], rim[2]) + up(0.05, 0.1)
    pace = random.uniform(0.8, 1.3)
    legs = [0, 0.2, 0.6 * pace, 0.5 * pace, _DWELL, 0.5 * pace, 0.7 * pace, _DWELL, 0.5 * pace, 0.3]
    times = np.cumsum(legs)
    path = PchipInterpolator(times, [start, start, above, thing, thing, apex, drop, drop, *[drop + 0.12 * towards] * 2])
    frames = np.arange(0, times[-1], 1 / fps)
    fingers = np.interp(frames, times, [_RELAXED, _RELAXED, _OPEN, _OPEN, *[width] * 3, _OPEN, _RELAXED, _RELAXED])
    return Gesture(path(frames), fingers, int(np.ceil(times[4] * fps)), int(np.ceil(times[6] * fps)))


def add_hand(spec: mujoco.MjSpec, random: np.random.Generator) -> None:
    shade = random.uniform(0.4, 1)
    skin, sleeve = [0.92 * shade, 0.7 * shade, 0.58 * shade, 1], [*random.uniform(0.1, 0.9, 3), 1]
    arm, thumb, fingers = (spec.worldbody.add_body(name=name, mocap=True) for name in ("arm", "thumb", "fingers"))

    def limb(body: mujoco.MjsBody, radius: float, ends: list[float], colour: list[float] = skin) -> None:
        body.add_geom(type=GEOM.mjGEOM_CAPSULE, size=[radius, 0, 0], fromto=ends, rgba=colour)

    arm.add_geom(type=GEOM.mjGEOM_ELLIPSOID, size=[0.045, 0.042, 0.022], pos=[0.045, 0, 0.075], rgba=skin)
    limb(arm, 0.026, [*_WRIST, 0.2, 0, 0.16])
    limb(arm, 0.038, [0.2, 0, 0.16, 0.5, 0, 0.35], sleeve)
    limb(thumb, 0.01, [0, -0.01, 0, 0.045, 0, 0.065])
    for along in np.linspace(-0.008, 0.04, 4):
        limb(fingers, 0.008, [along, 0.008, max(0, 0.5 * along), along + 0.015, 0, 0.07])


def pose_hand(data: mujoco.MjData, position: np.ndarray, opening: float, heading: float) -> None:
    across = opening / 2 * np.array([-np.sin(heading), np.cos(heading), 0])
    for name, side in ("arm", 0), ("thumb", -1), ("fingers", 1):
        index = data.model.body(name).mocapid
        data.mocap_pos[index] = position + side * across
        data.mocap_quat[index] = np.cos(heading / 2), 0, 0, np.sin(heading / 2)
