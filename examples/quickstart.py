"""Which of ten measurements predict the progress of diabetes, and which only seem to?"""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

from sklshap import NoiseProbedEstimator

X, y = load_diabetes(return_X_y=True, as_frame=True)

model = NoiseProbedEstimator(GradientBoostingRegressor(), random_state=0).fit(X, y)

table = model.summary()[["kind", "importance", "rank", "evidence", "verdict", "echoes"]]
print(table.round(1).to_string(na_rep=""))
print(f"\ncopy_0 imitates {model.copy_sources_['copy_0']}; the noise probes are random numbers.")
