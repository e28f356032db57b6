import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return import_module("reproduce_study")


@pytest.fixture
def folder(script, tmp_path):
    """Made-up files in the layout of the two data sets. The first column decides the class."""
    rng = np.random.default_rng(0)
    adult, magic = (pd.DataFrame(rng.normal(size=(300, width))) for width in (14, 10))
    adult[1] = rng.choice([" ?", " Private"], 300)
    adult["class"] = np.where(adult[0] > 0, " >50K", " <=50K")
    magic["class"] = np.where(magic[0] > 0, "g", "h")
    adult.to_csv(tmp_path / "adult.data", index=False, header=False)
    magic.to_csv(tmp_path / "magic04.data", index=False)
    return tmp_path


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_tiny_study_writes_every_table_and_curve(script, folder, monkeypatch, capsys):
    tiny = replace(
        script.QUICK,
        n_train=300,
        n_explained=10,
        n_reference=200,
        n_kernel_rows=1,
        n_kernel_background=2,
        n_trees=9,
        training_sizes=(250,),
        correlations=(0, 0.99),
        verdict_correlations=(0,),
        background_sizes=(50, 250),
        probed_models=("XGBoost",),
    )
    monkeypatch.setattr(script, "FULL", tiny)
    output = folder / "results"
    arguments = ["--data", str(folder), "--output", str(output), "--seeds", "1"]
    monkeypatch.setattr(sys, "argv", ["reproduce_study.py", *arguments])
    script.main()

    printed = capsys.readouterr().out
    assert [name for name in script.EXPERIMENTS if f"## {name} " not in printed] == []
    assert len(list(output.glob("*.png"))) == 3
    assert pd.read_csv(output / "background_size.csv")["raw_array_rows"].tolist() == [50, 100]
    assert set(pd.read_csv(output / "probes.csv")["source"]) == {"age", "fLength"}


def test_magic_is_read_with_or_without_a_header(script, folder):
    with_header, _ = script.real_data.load(folder)["magic"]
    path = folder / "magic04.data"
    path.write_text(path.read_text().split("\n", 1)[1])
    assert script.real_data.load(folder)["magic"][0].equals(with_header)


def test_without_a_folder_the_data_come_from_pmlb(script, monkeypatch):
    def fetch_data(name):
        return pd.DataFrame({f"{name} column": [0.5, 1.5], "target": [1, 0]})

    monkeypatch.setitem(sys.modules, "pmlb", SimpleNamespace(fetch_data=fetch_data))
    loaded = {name: (list(X), list(y)) for name, (X, y) in script.real_data.load(None).items()}
    assert loaded == {"adult": (["adult column"], [1, 0]), "magic": (["magic column"], [1, 0])}


def test_a_folder_without_the_data_is_reported(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["reproduce_study.py", "--data", str(tmp_path)])
    with pytest.raises(SystemExit):
        script.main()
    assert "adult.data" in capsys.readouterr().err


def test_the_defaults_are_close_to_a_boosters_own_values(script):
    protocol = replace(script.FULL, n_trees=40, n_reference=20_000, probed_models=("LightGBM",))
    [scores] = script.run_seed(protocol, 0, ["defaults"], {})["defaults"]
    assert scores["explainer_side"] <= 0.03 < scores["study_explainer_side"]
