"""Vector encodings, and the files that hold them. Nothing here needs Numba."""
