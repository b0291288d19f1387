"""How a fit does on rows that it has not seen."""
