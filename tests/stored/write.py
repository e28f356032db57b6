"""Store fitted estimators, with their results, for later releases to open.

    PYTHONPATH=tests python -m stored.write

Run it once for each release that changes the fitted state, on the lowest dependency versions.
Never replace or delete a file that it wrote.
"""

import json
import pickle
from importlib.metadata import version
from pathlib import Path

from stored.subject import LeastSquares, data, results

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

if __name__ == "__main__":
    kinds = (NoiseProbedEstimator, ShapImportanceTransformer)
    fits = [kind(LeastSquares(), random_state=0).fit(*data()) for kind in kinds]
    stem = Path(__file__).parent / version("sklshap")
    with open(f"{stem}.pickle", "xb") as file:
        pickle.dump(fits, file, protocol=5)
    Path(f"{stem}.json").write_text(json.dumps([results(fit) for fit in fits]) + "\n")
