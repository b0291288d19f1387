"""Invert a monotone transform of the outcome: exactly where its steps are known, else by search.

An inverse sends values beyond the transform's range to the edge of the outcome's domain.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mdcp.arrays import Floats
from mdcp.formula.expressions import Call, Constant, Inputs, Node, evaluate
from mdcp.formula.functions import FUNCTIONS
from mdcp.frames.states import State, label_from_json, label_to_json, require

Function = Callable[[Floats], Floats]
# The name of an operation in `_UNDO`, and its constants.
Step = tuple[Any, ...]
# Each halving gains a bit, and a float has 53 of them.
_HALVINGS = 56


def _undo_power(z: Floats, power: float, side: int) -> Floats:
    """Solve u ** power = z for u of sign `side`; side 0 is the whole line, for odd powers."""
    if side == 0:
        return np.sign(z) * np.abs(z) ** (1 / power)
    # Adding 0.0 clears the sign of a negative zero, which a negative power would keep.
    return side * (np.maximum(z * side**power, 0.0) + 0.0) ** (1 / power)


_UNDO: dict[str, Callable[..., Floats]] = {
    "affine": lambda z, slope, shift: (z - shift) / slope,
    "divide": lambda z, divisor, shift: z * divisor + shift,
    "power": _undo_power,
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda z: 10.0**z,
    "exp": lambda z: np.log(np.maximum(z, 0.0)),
    "exp2": lambda z: np.log2(np.maximum(z, 0.0)),
    "expm1": lambda z: np.log1p(np.maximum(z, -1.0)),
    "sqrt": lambda z: np.maximum(z, 0.0) ** 2,
    "cbrt": lambda z: z**3,
    "arcsinh": np.sinh,
    "logit": FUNCTIONS["expit"],
    "expit": lambda z: FUNCTIONS["logit"](np.clip(z, 0.0, 1.0)),
}


@dataclass(frozen=True)
class ExactInverse:
    """Undoes the steps of a transform, outermost first."""

    steps: tuple[Step, ...] = ()

    def __call__(self, z: Floats, forward: Function) -> Floats:
        for name, *constants in self.steps:
            z = _UNDO[name](z, *constants)
        return z

    def state(self) -> State:
        """What `inverse_from_state` needs."""
        return {"steps": [list(step) for step in self.steps]}


def exact_inverse(node: Node, inputs: Inputs) -> ExactInverse | None:
    """The inverse of a chain of known steps, each monotone on the `inputs`; else None."""
    steps: list[Step] = []
    while isinstance(node, Call):
        inner = [each for each in node.args if not isinstance(each, Constant)]
        given = (*node.args, *node.keywords.values())
        numbers = [c.value for c in given if isinstance(c, Constant) and isinstance(c.value, Real)]
        if not node.is_ours or len(inner) != 1 or len(numbers) != len(given) - 1:
            return None
        u, is_first = np.asarray(evaluate(inner[0], inputs)), inner[0] is node.args[0]
        found = _steps(str(node.function), is_first, u, *map(float, numbers))
        if found is None:
            return None
        steps, node = steps + found, inner[0]
    return ExactInverse(tuple(steps))


def _steps(name: str, is_first: bool, u: Floats, *constants: float) -> list[Step] | None:
    """The steps of a function of `u`, which is its first argument or else follows a constant."""
    side = 1 if u.min() >= 0 else -1 if u.max() <= 0 else 0
    call: Step = (name, *constants)
    match call:
        case ("identity" | "number" | "numeric" | "positive",):
            return []
        case ("negative",):
            return [("affine", -1.0, 0.0)]
        case (_,) if name in _UNDO:
            return [(name,)]
        case ("rescale", shift, spread):
            return [("divide", spread, shift)]
        case ("log", base) if is_first:
            return [("divide", float(np.log(base)), 0.0), ("log",)]
        case ("add", c):
            return [("affine", 1.0, c)]
        case ("subtract", c):
            return [("affine", 1.0, -c) if is_first else ("affine", -1.0, c)]
        case ("multiply", c):
            return [("affine", c, 0.0)]
        case ("divide", c) if is_first:
            return [("divide", c, 0.0)]
        case ("divide", c) if side:
            return [("affine", c, 0.0), ("power", -1.0, side)]
        case ("power", c) if not is_first:
            return [("exp",), ("affine", float(np.log(c)), 0.0)]
        case ("power", c) if c > 0 and c % 2 == 1:
            return [("power", c, 0)]
        case ("power", c) if c and side:
            return [("power", c, side)]
    return None


@dataclass(frozen=True)
class SearchedInverse:
    """Bisects between `knots`, over which the transform is strictly monotone.

    `edges` are the ends of its domain, which lie at or beyond the first and the last knot.
    """

    knots: Floats
    edges: tuple[float, float]

    def __call__(self, z: Floats, forward: Function) -> Floats:
        heights = forward(self.knots)
        sign = 1.0 if heights[-1] > heights[0] else -1.0
        heights, target = sign * heights, sign * z.ravel()
        above = np.searchsorted(heights, target).clip(1, len(self.knots) - 1)
        low, high = self.knots[above - 1], self.knots[above]
        for _ in range(_HALVINGS if target.size else 0):
            middle = low / 2 + high / 2
            short = sign * forward(middle) < target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        high[target < heights[0]] = self.edges[0]
        high[target > heights[-1]] = self.edges[1]
        high[np.isnan(target)] = np.nan
        return high.reshape(z.shape)

    def state(self) -> State:
        """What `inverse_from_state` needs."""
        return {"knots": self.knots, "edges": [*map(label_to_json, self.edges)]}


def inverse_from_state(state: State) -> ExactInverse | SearchedInverse:
    """Check and restore the `state` of either inverse, inside `states.reading`."""
    if "steps" in state:
        steps = tuple((name, *map(float, constants)) for name, *constants in state["steps"])
        require(all(step[0] in _UNDO for step in steps), "an unknown step")
        return ExactInverse(steps)
    knots, (low, high) = state["knots"], (float(label_from_json(e)) for e in state["edges"])
    is_list = knots.dtype == np.float64 and knots.ndim == 1 and len(knots) > 1
    require(is_list and (np.diff(knots) > 0).all() and low < high, "knots out of order")
    return SearchedInverse(knots, (low, high))


def searched_inverse(forward: Function, y: Floats) -> SearchedInverse | None:
    """Invert `forward` on the widest interval around `y` where it is strictly monotone."""
    low, high = y.min(), y.max()
    if low == high:
        high = low + 1e-6 * max(abs(low), 1.0)
    # Values that differ by rounding alone can have equal images.
    seen = np.unique(y)
    trials = np.union1d(np.linspace(low, high, 257), seen[:: 1 + len(seen) // 1000])
    trials = trials[np.r_[True, np.diff(trials) > 1e-9 * (high - low)]]
    heights = forward(trials)
    sign = 1.0 if heights[-1] > heights[0] else -1.0
    if not (np.isfinite(heights).all() and (sign * np.diff(heights) > 0).all()):
        return None
    below, lowest = _extend(lambda x: -sign * forward(x), low, low - high)
    above, highest = _extend(lambda x: sign * forward(x), high, high - low)
    # The knots are kept, so among the outcomes they are powers of two and not the outcomes.
    octaves = np.sign(seen) * 2.0 ** np.floor(np.log2(np.abs(seen)))
    inside = np.r_[octaves, 2 * octaves]
    knots = np.r_[below or low, inside[(low < inside) & (inside < high)], above or high]
    return SearchedInverse(np.unique(knots), (lowest, highest))


def _extend(rising: Function, start: float, span: float) -> tuple[list[float], float]:
    """Walk from `start` in the direction of `span` while `rising` rises.

    Returns the points passed, and the edge of the domain on that side.
    """
    points: list[float] = []
    last, height = start, rising(np.array([start]))[0]

    def advance(candidates: Floats) -> float | None:
        """Take the leading candidates that go on rising, and return the first that does not."""
        nonlocal last, height
        # The value just before each candidate shows a turn between it and the one before.
        before = candidates - 1e-3 * np.diff(np.r_[last, candidates])
        values = rising(np.column_stack([before, candidates]).ravel())
        good = (np.isfinite(values) & (np.diff(np.r_[height, values]) > 0)).reshape(-1, 2).all(1)
        count = len(good) if good.all() else int(good.argmin())
        if count:
            points.extend(candidates[:count])
            last, height = candidates[count - 1], values[2 * count - 1]
        return None if count == len(good) else float(candidates[count])

    far = start + span * 2.0 ** np.arange(-8, 1000)
    far = far[np.abs(far) < 1e300]
    stop = advance(far)
    if stop is None:
        return points, np.copysign(np.inf, span)
    for _ in range(24):
        stop = advance(np.linspace(last, stop, 17)[1:])
        if stop is None:
            break
    # A transform that overflows, or levels off to a limit, is still defined all the way out.
    beyond = rising(far[-1:])[0]
    if (beyond == np.inf and height > 1e300) or np.isclose(beyond, height, rtol=1e-9, atol=1e-290):
        return points, np.copysign(np.inf, span)
    return points, 0.0 if abs(last) < 1e-12 * abs(span) else float(last)
