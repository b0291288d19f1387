"""The calibration methods, one to a file."""

from mdcp.calibration.method import Method
from mdcp.calibration.methods import auto, exact, mondrian, nested, nested_star, split, weighted

METHODS: dict[str, type[Method]] = {
    "auto": auto.Auto,
    "split": split.Split,
    "exact": exact.Exact,
    "nested": nested.Nested,
    "nested_star": nested_star.NestedStar,
    "mondrian": mondrian.Mondrian,
    "weighted": weighted.Weighted,
}
