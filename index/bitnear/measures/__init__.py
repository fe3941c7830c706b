"""The measures: formulas, names, thresholds and properties. Nothing here needs Numba."""
