"""The kinds of outcome. All that differs between numbers and labels is here."""

from mdcp.outcomes.base import Outcome, Part
from mdcp.outcomes.labels import Labels
from mdcp.outcomes.numbers import Numbers

__all__ = ["Labels", "Numbers", "Outcome", "Part"]
