"""Model evaluation: splits, metrics, confidence intervals, significance tests, error analysis."""
