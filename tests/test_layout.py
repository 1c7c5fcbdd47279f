"""The package keeps the layout that docs/contributing.md describes."""

import ast
import json
import re
from importlib.util import resolve_name

import pytest
from conftest import ROOT

# A part imports only from its own row and the rows above it.
ORDER = [
    ("errors", "storage", "devices"),
    ("data",),
    ("layers",),
    ("models",),
    ("metrics",),
    ("inference",),
    ("training",),
    ("recipes", "budgets", "reader", "__init__"),
    ("results",),
    ("bench", "course"),
    ("cli",),
]
ROW = {part: row for row, parts in enumerate(ORDER) for part in parts}


def imports(tree, package):
    """The full name of all that a module imports, wherever in the module it does so."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                base = resolve_name("." * level + (module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(name) | ast.JoinedStr([ast.Constant(name), *_]), *_],
            ):
                yield resolve_name(name, package)


def names_batch(tree):
    """Whether a name, an attribute, an import or a quoted annotation is `Batch`."""
    return any(value == "Batch" for node in ast.walk(tree) for _, value in ast.iter_fields(node))


def module_faults(path, source):
    """The rules that a module breaks, given its path within the package."""
    *folders, _ = steps = path.removesuffix(".py").split("/")
    part, tree = steps[0], ast.parse(source)
    if part not in ROW:
        yield f"{path} has no place in the order"
        return
    for name in imports(tree, ".".join(["qa_lessons", *folders])):
        library, target = [*name.split("."), "__init__"][:2]
        # Any other name that comes straight from the package is its front door's.
        row = ROW.get(target, ROW["__init__"])
        if library == "qa_lessons" and target != "__version__" and row > ROW[part]:
            yield f"{path} imports {name}, against the order"
        if part == "metrics" and library == "torch":
            yield f"{path} imports torch"
    if part == "layers" and names_batch(tree):
        yield f"{path} names Batch"


def mirror_faults(root):
    """Where nbs/reference/ and the package differ."""
    reference, package = root / "nbs/reference", root / "qa_lessons"
    notebooks = [
        path.relative_to(reference)
        for path in reference.rglob("*.ipynb")
        if ".ipynb_checkpoints" not in path.parts
    ]
    folders = {path.parent.relative_to(package) for path in package.rglob("*.py")}
    for folder in folders ^ {path.parent for path in notebooks}:
        yield f"{folder.as_posix()} is in only one of qa_lessons/ and nbs/reference/"
    for path in notebooks:
        cells = json.loads((reference / path).read_bytes())["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells)
        expected = ".".join(
            [*path.parent.parts, "__init__" if path.stem == "package" else path.stem]
        )
        for module in re.findall(r"^#\| default_exp (\S+)", code, re.M):
            if module != expected:
                yield f"{path.as_posix()} exports {module}, not {expected}"


def test_every_module_keeps_the_rules():
    package = ROOT / "qa_lessons"
    sources = {
        path.relative_to(package).as_posix(): path.read_text("utf-8")
        for path in package.rglob("*.py")
        if path.name != "_modidx.py"
    }
    assert {path.removesuffix(".py").split("/")[0] for path in sources} >= ROW.keys()
    assert not [fault for module in sources.items() for fault in module_faults(*module)]


def test_the_reference_mirrors_the_package():
    assert not list(mirror_faults(ROOT))


@pytest.mark.parametrize(
    "path, source, fault",
    [
        ("data/a.py", "from ..models.hybrid import join", "against the order"),
        ("data/formats/a.py", "from ... import layers", "against the order"),
        ("data/__init__.py", "import qa_lessons.models", "against the order"),
        ("errors.py", "from .data import sample", "against the order"),
        ("training/a.py", "from qa_lessons import Reader", "against the order"),
        ("results/a.py", "def f():\n    from qa_lessons.course import plots", "against the order"),
        ("layers/a.py", "import_module('qa_lessons.training.step')", "against the order"),
        ("layers/a.py", "importlib.import_module('..models', __package__)", "against the order"),
        ("results/a.py", "import_module(f'qa_lessons.bench.{name}')", "against the order"),
        ("layers/a.py", "from ..data.batches import Batch as Rows", "names Batch"),
        ("layers/a.py", "def f(rows: 'Batch'): ...", "names Batch"),
        ("layers/a.py", "rows: batches.Batch", "names Batch"),
        ("metrics/a.py", "def f():\n    from torch.nn import functional", "imports torch"),
        ("helpers.py", "", "no place in the order"),
    ],
)
def test_a_broken_rule_is_found(path, source, fault):
    (found,) = module_faults(path, source)
    assert fault in found


def test_a_misplaced_notebook_is_found(tmp_path):
    module, notebook = tmp_path / "qa_lessons/data/a.py", tmp_path / "nbs/reference/a.ipynb"
    for path in module, notebook:
        path.parent.mkdir(parents=True)
    module.touch()
    notebook.write_text(json.dumps({"cells": [{"source": ["#| default_exp data.a"]}]}))
    faults = list(mirror_faults(tmp_path))
    assert "a.ipynb exports data.a, not a" in faults
    assert "data is in only one of qa_lessons/ and nbs/reference/" in faults
