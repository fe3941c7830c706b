"""Each module has `TABLES`: functions from `Data` to rows, whose one-line docstrings are the tables' titles."""
