"""Store fitted estimators, with their results, for later releases to open.

    PYTHONPATH=tests python -m stored.write

Run it once for each release that changes the fitted state, on the lowest dependency versions.
Never replace or delete a file that it wrote.
"""

import json
import pickle
from importlib.metadata import version
from pathlib import Path

from sklearn.frozen import FrozenEstimator
from stored.subject import LeastSquares, data, intervals, results

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

if __name__ == "__main__":
    kinds = (NoiseProbedEstimator, ShapImportanceTransformer)
    fits = [kind(LeastSquares(), random_state=0).fit(*data()) for kind in kinds]
    frozen, groups = FrozenEstimator(LeastSquares().fit(*data())), {"both": ["a", "twin"]}
    for model in (LeastSquares(), frozen):
        fits.append(NoiseProbedEstimator(model, feature_groups=groups, random_state=0).fit(*data()))
    stem = Path(__file__).parent / version("sklshap")
    with open(f"{stem}.pickle", "xb") as file:
        pickle.dump(fits, file, protocol=5)
    found = [results(fit) | {"intervals": intervals(fit)} for fit in fits]
    Path(f"{stem}.json").write_text(json.dumps(found) + "\n")
