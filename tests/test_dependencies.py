"""What the source imports and what pyproject.toml declares must agree."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = [lines for name, lines in PROJECT["optional-dependencies"].items() if name != "test"]
REQUIREMENTS = [Requirement(line) for lines in (PROJECT["dependencies"], *EXTRAS) for line in lines]
DECLARED = {canonicalize_name(requirement.name) for requirement in REQUIREMENTS}

# Imported only to handle or return that library's own objects, so the caller already has it.
BROUGHT_BY_THE_CALLER = {"datasets", "pandas"}
NEEDED_WITHOUT_AN_IMPORT = {
    "backports-zstd",  # Imported by name, since Python 3.14 has it under another.
    "httptools",  # uvicorn's fast HTTP parser.
    "onnxscript",  # PyTorch's exporter needs it.
    "uvloop",  # uvicorn's fast event loop.
}


def imported_distributions():
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"tamis"}
    # An extra may not be installed. Its modules have the names of their distributions.
    installed = packages_distributions()
    return {canonicalize_name(installed.get(name, [name])[0]) for name in packages}


def test_every_import_is_declared_and_every_dependency_is_used():
    imported = imported_distributions()
    assert imported - DECLARED - BROUGHT_BY_THE_CALLER == set()
    assert DECLARED - imported - NEEDED_WITHOUT_AN_IMPORT == set()


def test_every_dependency_has_a_floor_and_a_pin_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pairs}
    for requirement in REQUIREMENTS:
        assert ">=" in str(requirement.specifier), requirement
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
