"""Ridge regression, for every strength of its penalty at once."""

import numpy as np

_PENALTIES = 10.0 ** np.arange(-5, 1.5, 0.5)  # as shares of the largest variance


def ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Weights (penalties, D, T), for inputs (N, D) whose mean is zero and targets (N, T)."""
    inputs = inputs.astype(float)
    is_wide = inputs.shape[1] > len(inputs)
    variances, axes = np.linalg.eigh(inputs @ inputs.T if is_wide else inputs.T @ inputs)
    shrinking = _shrinking(variances)[:, :, None]
    if is_wide:
        return inputs.T @ axes @ (shrinking * (axes.T @ targets))
    return axes @ (shrinking * (axes.T @ (inputs.T @ targets)))


def left_out_errors(kernel: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(penalties, N, T): each row's error, if it is predicted from the others and a constant. `kernel` is (N, N)."""
    count = len(kernel)
    centring = np.eye(count) - 1 / count
    variances, axes = np.linalg.eigh(centring @ kernel @ centring)
    fitting = (axes * (variances * _shrinking(variances))[:, None]) @ axes.T + 1 / count
    leverage = fitting.diagonal(axis1=1, axis2=2)[..., None]
    return (targets - fitting @ targets) / np.maximum(1 - leverage, 1e-9)


def _shrinking(variances: np.ndarray) -> np.ndarray:
    return 1 / (variances + _PENALTIES[:, None] * max(variances.max(), 1e-12))
