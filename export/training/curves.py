"""A picture of how training went, and of the paths that the policy was asked to follow."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ocr_rt.episodes.source import evenly
from ocr_rt.policy.action_space import ActionSpace

from ..optimise import History
from .samples import EpisodeSamples

_MOST_PATHS = 5


def draw_training(
    history: History, space: ActionSpace[Any], episodes: Sequence[EpisodeSamples], is_keyframes: bool
) -> bytes:
    """A PNG."""
    figure = Figure(figsize=(13, 3.5), layout="constrained")
    losses, errors, paths = figure.subplots(1, 3)
    for name in sorted(history.keys() - {"step"}):
        (losses if name == "loss" else errors).plot(history["step"], history[name], label=name)
    for axes, label in (losses, "loss"), (errors, f"mean error, {space.unit}"):
        axes.set(xlabel="step", ylabel=label, yscale="log")
        axes.grid(which="both", alpha=0.3)
    errors.legend()

    shown = [episodes[index] for index in evenly(len(episodes), _MOST_PATHS)]
    if space.begins_with_position:
        _draw_tool_paths(paths, shown, is_keyframes)
    else:
        _draw_states(paths, shown)
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def _draw_tool_paths(axes: Axes, episodes: Sequence[EpisodeSamples], is_keyframes: bool) -> None:
    """From the side on which they are widest."""
    paths = [np.array([state.base_from_tool.position for state in each.demonstration.states]) for each in episodes]
    across = int(np.ptp(np.vstack(paths)[:, :2], axis=0).argmax())
    for path, samples in zip(paths, episodes, strict=True):
        (line,) = axes.plot(path[:, across], path[:, 2], linewidth=1)
        if is_keyframes:
            goals = samples.arrays["actions"][..., :3]
            is_new = np.append(True, np.diff(goals, axis=0).any(axis=(1, 2)))
            corners = np.vstack([path[:1], *goals[is_new]])
            axes.plot(corners[:, across], corners[:, 2], "o:", color=line.get_color(), markersize=3)
    title = "demonstrations, and the lines between their keyframes" if is_keyframes else "demonstrations"
    axes.set(title=title, xlabel=f"{'xy'[across]}, m", ylabel="z, m")


def _draw_states(axes: Axes, episodes: Sequence[EpisodeSamples]) -> None:
    """The two values that vary most."""
    states = [each.arrays["state"] for each in episodes]
    widest = np.sort(np.argsort(-np.ptp(np.vstack(states), axis=0))[:2])
    first, second = widest[0], widest[-1]
    for path in states:
        axes.plot(path[:, first], path[:, second], linewidth=1)
    axes.set(title="demonstrations", xlabel=f"value {first} of the state", ylabel=f"value {second}")
