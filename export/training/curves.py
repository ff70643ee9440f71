"""A picture of how training went."""

import io

from matplotlib.figure import Figure

from ..optimise import History


def draw_curves(history: History, unit: str) -> bytes:
    """A PNG."""
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name in sorted(history.keys() - {"step"}):
        (left if name == "loss" else right).plot(history["step"], history[name], label=name)
    for axes, label in (left, "loss"), (right, f"mean error, {unit}"):
        axes.set(xlabel="step", ylabel=label, yscale="log")
        axes.grid(which="both", alpha=0.3)
    right.legend()
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()
