"""What every policy answers."""

from dataclasses import dataclass

from ocr_rt.geometry import Pose


@dataclass(frozen=True, eq=False)
class Waypoint:
    base_from_tool: Pose
    gripper_closed: bool  # the gripper's state once the tool has arrived
    descends_to: float | None = None  # m: the lowest that the motion will go, where that is known


@dataclass(frozen=True, eq=False)
class Waypoints:
    """Keyframes are the way up to the next change of the gripper, from its beginning, and entry i keeps its meaning
    until then. Steps have a `period`: entry i is due i + 1 periods after the observation."""

    points: tuple[Waypoint, ...]
    done: bool  # whether the last of them ends the task
    period: float | None = None  # s
