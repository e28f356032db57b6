"""Imports point one way, and no package reaches into another's private modules."""

import ast
from pathlib import Path

import sklshap

ROOT = Path(sklshap.__file__).parent
# Each may import only from those before it.
ORDER = [
    *("_types", "_errors", "_optional", "_tables", "_inference", "_libraries", "_models"),
    *("_explain", "_probing", "_estimators", "_drawing", "groundtruth", "inspection", "plots"),
    "_report",
]


def imports():
    """Yield the importing package, and the dotted path of each name that it takes from another."""
    for file in ROOT.glob("*/**/*.py"):
        own = file.relative_to(ROOT).parts[0]
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sklshap"):
                paths = (f"{node.module}.{name.name}".split(".")[1:] for name in node.names)
                yield from ((own, path) for path in paths if path[0] != own)


def test_imports_point_one_way():
    assert len(found := list(imports())) > 100
    assert [(own, path) for own, path in found if ORDER.index(path[0]) > ORDER.index(own)] == []


def test_no_package_imports_what_another_keeps_private():
    assert [path for _, path in imports() if any(part[0] == "_" for part in path[1:])] == []


def test_the_statistics_know_no_model():
    assert {path[0] for own, path in imports() if own == "_inference"} <= {"_tables", "_types"}
