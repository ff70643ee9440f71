"""A gripper's values in another lab's data, as shares of its declared travel: 0 is open, and 1 closed."""

import numpy as np

_LEAST_GRASP = 0.2  # by which a command rises and falls again
_SLACK = 0.3  # beyond either end, and short of the open one
_LEAST_TRAVEL = 0.05  # of fingers that are commanded to grasp


def grasps(commands: np.ndarray) -> np.ndarray:
    """bool (T). A grasp of a wide object closes only partly, so each counts from half of its own depth."""
    from scipy.signal import find_peaks  # it takes a while to import, and only training needs it

    closed, padded = commands > 0.5, np.pad(commands, 1, constant_values=commands.min())
    _, peaks = find_peaks(padded, prominence=_LEAST_GRASP, width=0, rel_height=0.5)
    rows = np.arange(1, len(commands) + 1)
    for rise, fall in zip(peaks["left_ips"], peaks["right_ips"], strict=True):
        closed |= (rise < rows) & (rows < fall)
    return closed


def contradiction(states: np.ndarray, commands: np.ndarray) -> str | None:
    """Why these cannot be what they were declared to be."""
    for name, shares in ("action", commands), ("state", states):
        if shares.min() < -_SLACK or shares.max() > 1 + _SLACK:
            return f"the {name} leaves its range"
    if np.ptp(commands) < _LEAST_GRASP:
        return "the action hardly moves in its range" if np.ptp(states) >= _LEAST_GRASP else None
    if np.ptp(states) < _LEAST_TRAVEL:
        return "the state hardly moves in its range"
    if np.corrcoef(states, commands)[0, 1] < 0:
        return "the state opens when the action closes"
    if max(states.min(), commands.min()) > _SLACK:
        return "it never opens"
    return None
