"""From a formula and a frame to a design matrix, its mask and the outcome."""

from mdcp.formula.design import Design
from mdcp.formula.parsing import Formula, parse
from mdcp.formula.response import Response, Scale

__all__ = ["Design", "Formula", "Response", "Scale", "parse"]
