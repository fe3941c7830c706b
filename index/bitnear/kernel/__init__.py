"""Code that Numba compiles: tiles of bit columns, and the loops that count them. It runs on unchecked pointers."""
