"""The code in the manual, the README and the docstrings runs as written."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import sklshap

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := BLOCK.findall(page.read_text(encoding="utf-8")))
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_page(page):
    namespace = {"__name__": "__main__"}
    for code in PAGES[page]:
        exec(compile(code, page, "exec"), namespace)


@pytest.mark.parametrize(
    ("example", "printed"), [("quickstart", "noise_0"), ("select_in_pipeline", "frequency")]
)
def test_example(example, printed, capsys):
    """The longer examples have tests of their own, beside the parts that they show."""
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out


def test_docstring_examples():
    modules = pkgutil.walk_packages(sklshap.__path__, "sklshap.")
    examples = [
        example
        for module in map(importlib.import_module, (module.name for module in modules))
        for example in doctest.DocTestFinder().find(module)
    ]
    # These two give the package as their module, so the finder passes them over.
    for estimator in (sklshap.NoiseProbedEstimator, sklshap.ShapImportanceTransformer):
        own = doctest.DocTestFinder().find(estimator, globs={estimator.__name__: estimator})
        assert own[0].examples
        examples += own
    results = list(map(doctest.DocTestRunner().run, examples))
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
