"""Symmetric trees, boosted or bagged."""

from mdcp.trees.bagging import bag
from mdcp.trees.boosting import Boosted, Folds, Growth, Loss, boost
from mdcp.trees.forest import Bins, Forest, gather

__all__ = ["Bins", "Boosted", "Folds", "Forest", "Growth", "Loss", "bag", "boost", "gather"]
