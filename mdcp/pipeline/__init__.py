"""The one split → fit → calibrate sequence, behind the formula calls and the estimators."""
