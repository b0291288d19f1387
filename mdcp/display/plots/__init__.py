"""Plots. Each draws a table that a public call returns, and matplotlib is loaded only then."""
