"""The stages of a fit: options, study, split, blueprint, training, calibration and prediction."""
