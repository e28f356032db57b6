"""The code in the manual, the README and the docstrings runs as written."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import sklshap

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
RENDER = runpy.run_path(str(ROOT / "docs" / "render.py"))
PAGES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.stem not in RENDER["GUIDES"]
    and (code := BLOCK.findall(page.read_text(encoding="utf-8")))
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


def run_guide(name):
    """Return the guide's variables, for the tests of what its text says of them."""
    page = (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")
    pictures = []
    rendered, variables = RENDER["run"](page, pictures.append)
    assert rendered.count("```text") == page.count("```text")
    assert pictures and all(path.exists() for path in pictures)
    return SimpleNamespace(**variables)


def test_guide_to_ranking():
    guide = run_guide("rank-and-select")
    table = guide.selector.summary()
    noise = table.loc[table["kind"] == "noise", "importance"].max()
    assert table.loc["Age", "importance_low"] < noise < table.loc["Age", "importance_high"]
    assert table.loc["Marital", "importance"] < noise
    assert list(table.loc[["Age", "Marital"], "verdict"]) == ["no evidence", "informative"]
    assert table["rank_high"].min() > 1
    assert max(guide.widths) < guide.cells.shape[1] / 2


def test_guide_to_judging():
    guide = run_guide("judge-a-model")
    before, after = (fit.summary().loc["Records"] for fit in (guide.judged, guide.broken))
    assert after["importance"] == pytest.approx(before["importance"], rel=0.1)
    assert (before["verdict"], after["verdict"]) == ("informative", "no evidence")
    assert after["loss_increase"] < 0 < before["loss_increase"]


def test_guide_to_explaining():
    guide = run_guide("explain-predictions")
    risk = guide.risk.base_values + guide.risk.values.sum()
    assert risk == pytest.approx(guide.model.predict_proba(guide.riskiest)[:, 1])
    cells = guide.X_new.reset_index(drop=True)
    values = pd.DataFrame(guide.explanation.values, columns=cells.columns)
    assert values["Amount"].corr(cells["Amount"]) > 0 > values["Income"].corr(cells["Income"])
    assert values["Income"][cells["Income"].isna()].mean() > 0


def test_guide_to_interactions():
    guide = run_guide("find-interactions")
    real = guide.pairs.summary().query("verdict == 'informative'").head(3)
    assert set(real["second"]) == {"age"} and "blast_furnace_slag" in set(real["first"])
    effect = pd.Series(guide.values[:, guide.slag, guide.age])
    rich, age = guide.X["blast_furnace_slag"] > 150, guide.X["age"]
    assert effect[rich & (age <= 7)].mean() < 0 < effect[rich & (age == 28)].mean()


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
