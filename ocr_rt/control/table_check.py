"""Whether a depth camera's calibration still puts the table where the rig says that it is."""

import numpy as np

from ocr_rt.episodes.level import largest_plane, sample_points
from ocr_rt.observation import Frame
from ocr_rt.rig import Rig

HEIGHT_TOLERANCE, TILT_TOLERANCE = 0.015, 2.0  # m and degrees
_FINGERTIPS = 0.009  # m by which a Franka Hand's fingers outreach its tool frame, and so lie under `table_height`
_AROUND, _ABOVE = 0.1, 0.15  # m about the workspace, and about the table's height, in which the table is looked for
_LEVEL = 0.9  # the least upward part of a table's normal
_LEAST_SHARE = 0.05  # of the frame's points


def table_drift(frame: Frame, rig: Rig) -> str | None:
    """In words, how the table in the frame's depth is out of line; None if it is not.

    A plane cannot show that the camera has slid along it, or has turned about the vertical.
    """
    assert frame.base_from_camera is not None
    points = frame.base_from_camera.apply(sample_points(frame))
    low, high = np.array(rig.limits.workspace.low[:2]), np.array(rig.limits.workspace.high[:2])
    expected = np.append((low + high) / 2, rig.table_height - _FINGERTIPS)
    near = (np.abs(points - expected) < np.append((high - low) / 2 + _AROUND, _ABOVE)).all(axis=1)
    plane = largest_plane(points[near], lambda normals: np.abs(normals[:, 2]) > _LEVEL, _LEAST_SHARE * len(points))
    if plane is None:
        return "its depth shows no table where the rig has one"
    centre, normal = plane
    height = abs(normal @ (expected - centre))
    tilt = np.degrees(np.arccos(min(1.0, abs(normal[2]))))
    if height <= HEIGHT_TOLERANCE and tilt <= TILT_TOLERANCE:
        return None
    return (
        f"its depth shows the table {1000 * height:.0f} mm from the rig's and tilted by {tilt:.1f} degrees, and "
        f"{1000 * HEIGHT_TOLERANCE:.0f} mm and {TILT_TOLERANCE:g} degrees are allowed"
    )
