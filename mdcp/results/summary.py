"""The public home of `Summary`."""

from mdcp.display.summary import Summary

__all__ = ["Summary"]
