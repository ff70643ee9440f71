"""The ranges that the demonstrations kept within. A policy's actions are held to them."""

from itertools import pairwise

import numpy as np

from ocr_rt.geometry import Pose
from ocr_rt.policy.columns import ACTION, STATE, VectorNames
from ocr_rt.policy.spec import ActionSpaceSpec, ToolRanges, VectorRanges
from ocr_rt.rig import UNLIMITED, Limits, Workspace

from .demonstrations import Demonstration, Demonstrations

_WORKSPACE_MARGIN = 0.05  # m
_SLOWEST, _SLOWEST_TURN = 0.01, 0.1  # m/s and rad/s; a tool that never turned must still be able to line up
_FOLLOWS = 0.5  # of an action's standard deviation, within which a state that it is the target for keeps to it


def action_space_spec(kind: str, reads_poses: bool, demonstrations: Demonstrations) -> ActionSpaceSpec:
    if not reads_poses:
        return ActionSpaceSpec(kind=kind, names=demonstrations.names, vectors=_vector_ranges(demonstrations))
    conventions = demonstrations.conventions
    # The values of a rotation wrap round, so they have no range; those of joints and of differences do.
    has_ranges = conventions is not None and (conventions.is_of_joints or conventions.is_delta)
    return ActionSpaceSpec(
        kind=kind,
        names=demonstrations.names,
        vectors=_vector_ranges(demonstrations) if has_ranges else None,
        tool=_tool_ranges(demonstrations),
        declared=dict(conventions.declared) if conventions else {},
    )


def typical_start(demonstrations: Demonstrations) -> Demonstration:
    """The one that begins nearest the middle of where they do."""
    starts = np.array([each.states[0].base_from_tool.position for each in demonstrations.episodes])
    return demonstrations.episodes[np.linalg.norm(starts - np.median(starts, axis=0), axis=1).argmin()]


def _tool_ranges(demonstrations: Demonstrations) -> ToolRanges:
    """A person's say nothing of where things lie in the robot's frame, or of how fast it may move."""
    tool = demonstrations.rig.flange_from_tool
    if demonstrations.of_a_person:
        return ToolRanges(flange_from_tool=tool, limits=UNLIMITED)
    paths = [[state.base_from_tool for state in each.states] for each in demonstrations.episodes]
    poses = [pose for path in paths for pose in path]
    steps: list[tuple[Pose, Pose]] = [step for path in paths for step in pairwise(path)]
    positions = np.array([pose.position for pose in poses])
    low, high = positions.min(axis=0) - _WORKSPACE_MARGIN, positions.max(axis=0) + _WORKSPACE_MARGIN
    limits = Limits(
        workspace=Workspace(low=tuple(low), high=tuple(high)),
        speed=max(_SLOWEST, demonstrations.fps * max(a.distance(b) for a, b in steps)),
        turn_rate=max(_SLOWEST_TURN, demonstrations.fps * max(a.angle(b) for a, b in steps)),
    )
    start = typical_start(demonstrations).states[0].base_from_tool
    return ToolRanges(
        flange_from_tool=tool,
        limits=limits.within(demonstrations.rig.limits.workspace),
        start=tuple(start.vector),
        widest_turn=max(map(start.angle, poses)),
    )


def _vector_ranges(demonstrations: Demonstrations) -> VectorRanges:
    states, actions = (np.vstack([each.stored[name] for each in demonstrations.episodes]) for name in (STATE, ACTION))
    steps = np.vstack([np.diff(each.stored[ACTION], axis=0) for each in demonstrations.episodes])
    targets = position_targets(states, actions, demonstrations.names)
    leads = [0.0 if at is None else np.median(actions[:, index] - states[:, at]) for index, at in enumerate(targets)]
    return VectorRanges(
        state_low=tuple(states.min(axis=0)),
        state_high=tuple(states.max(axis=0)),
        action_low=tuple(actions.min(axis=0)),
        action_high=tuple(actions.max(axis=0)),
        largest_step=tuple(np.abs(steps).max(axis=0)),
        targets=targets,
        usual_lead=tuple(leads),
        state_wraps=demonstrations.wraps.get(STATE, ()),
        action_wraps=demonstrations.wraps.get(ACTION, ()),
    )


def position_targets(states: np.ndarray, actions: np.ndarray, names: VectorNames) -> tuple[int | None, ...]:
    """For each value of an action, the value of the state that follows it. A velocity or a difference has none.

    Where most of an action's values are followed in the same order, or under the same names, so are those that hardly
    moved, of which the numbers alone say nothing.
    """
    gaps = np.array([np.abs(states - column[:, None]).mean(axis=0) for column in actions.T])  # (A, S)
    allowed = _FOLLOWS * actions.std(axis=0)
    targets = [int(row.argmin()) if row.min() < most else None for row, most in zip(gaps, allowed, strict=True)]
    by_name = {index: names.state.index(name) for index, name in enumerate(names.action) if name in names.state}
    in_order = {index: index for index in range(min(gaps.shape))}
    for pairs in by_name, in_order:
        if pairs and gaps[list(pairs), list(pairs.values())].sum() < allowed[list(pairs)].sum():
            return tuple(pairs.get(index, target) for index, target in enumerate(targets))
    return tuple(targets)
