"""Rules for the shape of the package, and the import of every benchmark. import-linter checks the layers."""

import ast
import graphlib
import importlib
import inspect
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
BENCHMARKS = sorted((ROOT / "benchmarks").glob("*.py"))
MOST_FILES = 18


@cache
def modules():
    """The syntax tree of each of the package's modules, by its full name."""
    return {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
        for path in SOURCE.rglob("*.py")
    }


def imports(tree):
    """Each import from scops as (module, name), even inside a function. A whole module has the name None."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names if alias.name in modules())
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"the relative import in line {node.lineno} would escape these checks"
            if node.module.partition(".")[0] == "scops":
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    yield (submodule, None) if submodule in modules() else (node.module, alias.name)


def names_in(module):
    """A module's names, including the variables that it declares and a worker process sets later."""
    loaded = importlib.import_module(module)
    return {*dir(loaded), *inspect.get_annotations(loaded)}


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for module, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(module)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_only_the_folder_of_commands_has_many_files():
    counts = Counter(path.parent.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py"))
    assert {folder for folder, count in counts.items() if count > MOST_FILES} <= {"scops/cli"}


def test_no_module_imports_in_a_circle():
    graph = {name: {module for module, _ in imports(tree)} for name, tree in modules().items()}
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which lists the circle


def test_every_benchmark_can_be_imported():
    """They run in another process, because some change `sys.path` or the environment."""
    code = "import " + ", ".join(path.stem for path in BENCHMARKS)
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT / "benchmarks", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", BENCHMARKS, ids=lambda path: path.name)
def test_a_benchmark_uses_only_names_that_scops_has(path):
    """This reaches into functions that need a card or an absent package, such as CuPy."""
    tree = ast.parse(path.read_bytes())
    used = set(imports(tree))
    imported_modules = {module.rpartition(".")[2]: module for module, name in used if name is None}
    variables = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    variables |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner in imported_modules.keys() - variables:
                used.add((imported_modules[owner], name))
    assert [(module, name) for module, name in used if name and name not in names_in(module)] == []
