"""Imports point one way, and each public name is there."""

import ast
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bitnear

ROOT = Path(__file__).parents[1]
SOURCES = [*ROOT.glob("index/**/*.py"), *ROOT.glob("app/**/*.py")]
BELOW = {
    "measures": set(),
    "formats": set(),
    "kernel": {"measures"},
    "search": {"kernel", "measures", "formats"},
    "jobs": {"search", "kernel", "measures"},
    "studies": {"search", "kernel", "measures"},
    "sharding": {"search", "kernel"},
    "store": {"search", "kernel", "measures", "formats"},
    "database": {"store", "sharding", "jobs", "studies", "search", "kernel", "measures", "formats"},
}


def imported_by(path):
    files = [path] if path.is_file() else path.rglob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    return modules | {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}


@pytest.mark.parametrize("package", BELOW)
def test_the_engines_imports_point_down(package):
    used = {name.split(".")[1] for name in imported_by(ROOT / "index/bitnear" / package) if name.startswith("bitnear.")}
    assert used & BELOW.keys() <= BELOW[package] | {package}


def test_the_engine_knows_nothing_of_the_web():
    packages = {name.split(".")[0] for name in imported_by(ROOT / "index")}
    assert not packages & {"fastapi", "starlette", "pydantic", "httpx", "bitnear_server", "bitnear_client"}


def test_the_app_uses_only_the_public_api():
    shared = {f"bitnear.{name}" for name in ("arguments", "formats", "options", "results", "work")}
    assert {name for name in imported_by(ROOT / "app") if name.startswith("bitnear.")} <= shared


def test_no_imports_run_in_a_circle():
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts[1:]): imported_by(path) for path in SOURCES}
    TopologicalSorter(modules).prepare()
    assert "bitnear.kernel.tiles" in modules["bitnear.search.corpus"]


def test_no_two_files_or_types_share_a_name():
    files = [path.name for path in SOURCES if not path.name.startswith("__")]
    nodes = [node for path in SOURCES for node in ast.parse(path.read_text()).body]
    types = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    types += [ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)]
    types = [name for name in types if re.match("[A-Z][a-z]", name)]
    assert [name for name, uses in Counter(files + types).items() if uses > 1] == []


@pytest.mark.parametrize("twin", sorted(ROOT.glob("tests/naive*.py")), ids=lambda path: path.name)
def test_the_naive_twins_import_nothing_of_ours(twin):
    assert not [name for name in imported_by(twin) if name.startswith("bitnear")]


def test_every_public_name_loads():
    assert all(getattr(bitnear, name) is not None for name in bitnear.__all__)
    assert {"Index", "Database", "evaluate"} <= set(bitnear.__all__)


def test_no_module_hides_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(bitnear.__path__)} & set(bitnear.__all__)


def test_kernels_compile_where_no_cache_folder_is_writable():
    script = """
from numba.core import caching
caching.CacheImpl._locator_classes.clear()
from bitnear.kernel.grouping import _distances_to
import numpy as np
print(_distances_to(np.array([[7]]), np.array([0]), np.array([1])))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[2]\n"
