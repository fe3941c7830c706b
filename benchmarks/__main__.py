"""Measure the tables of docs/benchmarks.md, or the same searches on a file of your own."""

import argparse
import importlib
import os
import pkgutil
import re
from collections.abc import Iterable
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
SUITES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("suites"))])]

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # peers that want more are given them by name
_AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+bmi,+bmi2,+popcnt,+lzcnt,+fma",
    "FAISS_SIMD_LEVEL": "AVX2",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE[.TABLE]", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder of NAME.npy files; missing sets are made up from a seed")
    parser.add_argument("--scale", type=float, default=1, help="shrink every set, for a quick run")
    parser.add_argument("--avx2", action="store_true", help="hold bitnear and the peers to AVX2")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/benchmarks.md too")
    parser.add_argument("--file", type=Path, help="race on this file of vectors or molecules instead")
    parser.add_argument("--measure", choices=["hamming", "jaccard"], default="hamming", help="for --file")
    return parser.parse_args()


def show(title: str, rows: Iterable[object]) -> str:
    """Print a table while it is measured, and return it."""
    from benchmarks.harness import HEADER

    lines = [HEADER]
    print(f"\n### {title}\n\n{HEADER}", flush=True)
    for row in rows:
        lines.append(str(row))
        print(row, flush=True)
    return "\n".join(lines)


def with_table(page: str, title: str, table: str) -> str:
    """The page with this table in place of the one under the same title, or else at its end."""
    section = f"### {title}\n\n{table}\n"
    page, replaced = re.subn(rf"^### {re.escape(title)}\n(\n(\|.*\n)+)?", lambda _: section, page, flags=re.MULTILINE)
    return page if replaced else f"{page}\n{section}"


def main() -> None:
    options = parse_options()
    os.environ.update(_ONE_THREAD | (_AVX2 if options.avx2 else {}))  # before NumPy, Numba and FAISS load
    from benchmarks.datasets import Data

    if options.avx2:
        importlib.import_module("benchmarks.peers").hold_to_avx2()
    held = ", held to AVX2" * options.avx2
    if options.file:
        from benchmarks.own_file import own_file

        show(f"{options.file.name}, by {options.measure}{held}", own_file(options.file, options.measure))
        return
    for chosen in options.suites or SUITES:
        suite, _, only = chosen.partition(".")
        for table in importlib.import_module(f"benchmarks.suites.{suite}").TABLES:
            if only in ("", table.__name__):
                title = table.__doc__.rstrip(".") + held
                text = show(title, table(Data(options.data, options.scale)))
                if options.write:
                    PAGE.write_text(with_table(PAGE.read_text(), title, text))


if __name__ == "__main__":
    main()
