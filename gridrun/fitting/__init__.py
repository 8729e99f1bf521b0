"""What a model task is: configure a candidate, cut a fold, fit, score."""
