"""A small L-BFGS. Importing SciPy's takes longer than most fits."""

from collections import deque
from collections.abc import Callable

import numpy as np

from mdcp.arrays import Floats

# The curvature is estimated from this many recent steps.
_MEMORY = 10
# A step must gain this share of what the gradient promises, and is halved at most so many times.
_LEAST_GAIN, _MOST_HALVINGS = 1e-4, 30


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], x: Floats, tolerance: float, steps: int
) -> tuple[Floats, bool]:
    """Descend until no slope exceeds ``tolerance``, and say whether that took under ``steps``.

    ``objective`` gives a value and its gradient, in coordinates where the Hessian is near I.
    """
    value, gradient = objective(x)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        if np.abs(gradient).max() <= tolerance:
            return x, True
        step = -_newton_step(gradient, history)
        for _ in range(_MOST_HALVINGS):
            new_value, new_gradient = objective(x + step)
            if new_value < value + _LEAST_GAIN * (gradient @ step):
                break
            step /= 2
        else:
            # What is left to gain is lost in rounding.
            return x, True
        change = new_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        x, value, gradient = x + step, new_value, new_gradient
    return x, False


def _newton_step(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The estimated inverse Hessian times the gradient, by the two-loop recursion."""
    result, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(step @ result / curvature)
        result -= shares[-1] * change
    if history:
        _, change, curvature = history[-1]
        result *= curvature / (change @ change)
    for step, change, curvature in history:
        result += (shares.pop() - change @ result / curvature) * step
    return result
