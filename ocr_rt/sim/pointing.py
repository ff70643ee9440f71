"""Pointing at the objects of somebody else's MuJoCo scene, as a roboticist would. It reads the simulator's truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import mujoco
import numpy as np

_MOVED = 0.002  # m
_FEWEST_PIXELS = 20
_WORLD = 0  # its body


@dataclass(frozen=True, eq=False)
class Places:
    """Of every shape and every marker, at one moment."""

    geoms: np.ndarray
    sites: np.ndarray

    @classmethod
    def of(cls, data: mujoco.MjData) -> "Places":
        return cls(data.geom_xpos.copy(), data.site_xpos.copy())


def point_at_what_changes(
    model: mujoco.MjModel, moments: Sequence[Places], robot: str, segmentation: np.ndarray
) -> list[str]:
    """A box, as `teach` takes it, around each body and each free marker that is not in the same place at all `moments`.

    `robot` names one of the robot's bodies. `segmentation` (H, W, 2) has each pixel's number and MuJoCo's type.
    """
    numbers, types = segmentation[..., 0], segmentation[..., 1]
    is_geom, is_site = types == mujoco.mjtObj.mjOBJ_GEOM, types == mujoco.mjtObj.mjOBJ_SITE
    geom_roots, site_roots = model.body_rootid[model.geom_bodyid], model.body_rootid[model.site_bodyid]
    roots = np.full(numbers.shape, _WORLD)
    roots[is_geom] = geom_roots[numbers[is_geom]]
    roots[is_site] = site_roots[numbers[is_site]]

    masks = {}
    bodies = set(geom_roots[_has_moved([each.geoms for each in moments])].tolist())
    for body in sorted(bodies - {_WORLD, model.body_rootid[model.body(robot).id]}):
        if model.body_mocapid[body] < 0:
            masks[model.body(body).name or f"body{body}"] = roots == body
    for site in np.flatnonzero(_has_moved([each.sites for each in moments]) & (site_roots == _WORLD)).tolist():
        masks[model.site(site).name or f"marker{site}"] = is_site & (numbers == site)
    return [f"{name}={typed_box(mask)}" for name, mask in masks.items() if mask.sum() >= _FEWEST_PIXELS]


def _has_moved(positions: Sequence[np.ndarray]) -> np.ndarray:
    return np.ptp(positions, axis=0).max(axis=1) > _MOVED


def typed_box(mask: np.ndarray) -> str:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return f"{left},{top},{left + width},{top + height}"
