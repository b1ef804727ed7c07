"""No module imports itself through others, whether at its top, in a function, or lazily."""

import ast
import graphlib
from pathlib import Path

import grimp

import phenomot

SOURCE = Path(phenomot.__file__).parent


def lazy_exports():
    """Return the modules that each package exports from. grimp does not read these stubs."""
    exports = {}
    for stub in SOURCE.rglob("__init__.pyi"):
        package = ".".join(stub.parent.relative_to(SOURCE.parent).parts)
        nodes = ast.walk(ast.parse(stub.read_text(encoding="utf-8")))
        exports[package] = {
            f"{package}.{node.module or alias.name}"
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
    return exports


def takes_only_the_version(graph, module):
    """Whether a module takes nothing from the top package but its version, and subpackages."""
    names = {
        alias.name
        for detail in graph.get_import_details(importer=module, imported="phenomot")
        for alias in ast.parse(detail["line_contents"]).body[0].names
    }
    return all(name == "__version__" or f"phenomot.{name}" in graph.modules for name in names)


def test_imports_form_no_cycle():
    graph, exports = grimp.build_graph("phenomot", cache_dir=None), lazy_exports()
    assert "phenomot.report.page" in exports["phenomot.report"]
    imports = {}
    for module in graph.modules:
        imports[module] = graph.find_modules_directly_imported_by(module) | exports.get(
            module, set()
        )
        if takes_only_the_version(graph, module):
            imports[module].discard("phenomot")
    graphlib.TopologicalSorter(imports).prepare()  # a CycleError names the modules
