"""What every policy answers."""

from dataclasses import dataclass

from ocr_rt.geometry import Pose


@dataclass(frozen=True, eq=False)
class Waypoint:
    base_from_tool: Pose
    gripper_closed: bool  # the gripper's state once the tool has arrived


@dataclass(frozen=True, eq=False)
class Waypoints:
    """The way up to the next change of the gripper, from its beginning. Entry i keeps its meaning until then."""

    points: tuple[Waypoint, ...]
    done: bool  # whether the last of them ends the task
