"""`Database` and `Collection`, and the work behind their calls."""
