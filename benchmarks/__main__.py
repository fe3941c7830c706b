"""Print the tables of docs/benchmarks.md."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path

# Before NumPy loads: peers that want threads are given them by name.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def main() -> None:
    from benchmarks import suites
    from benchmarks.datasets import Data
    from benchmarks.harness import HEADER

    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE[.TABLE]", help=f"of {', '.join(names)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of NAME.npy files; missing sets are made up from a seed")
    parser.add_argument("--scale", type=float, default=1, help="shrink every set, for a quick run")
    options = parser.parse_args()
    for chosen in options.suites or names:
        suite, _, only = chosen.partition(".")
        for table in importlib.import_module(f"{suites.__name__}.{suite}").TABLES:
            if only in ("", table.__name__):
                print(f"\n### {table.__doc__.rstrip('.')}\n\n{HEADER}", flush=True)
                for row in table(Data(options.data, options.scale)):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
