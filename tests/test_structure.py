"""What keeps the package easy to take over, beyond the import contracts that `make lint` checks."""

import graphlib
import re
from pathlib import Path

import grimp

import analysis

PACKAGE = Path(analysis.__file__).parent


def test_no_circle_of_imports():
    """Imports inside functions, and those for type checkers alone, count too."""
    graph = grimp.build_graph("analysis", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


def test_fit_shows_exactly_the_documented_names(births):
    reference = (PACKAGE.parent / "docs/reference.md").read_text("utf-8")
    entry = reference.split("\n### Fit\n")[1].split("\n#")[0]
    assert dir(analysis.fit("low ~ age", births)) == sorted(re.findall(r"(?m)^- `(\w+)", entry))
