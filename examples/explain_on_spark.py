"""Explain a Spark frame with ``mapInPandas``, and compare with the values of one process.

It needs pyspark, pyarrow and Java, and starts a local Spark.
"""

import os
import sys

import numpy as np
from pyspark.sql import SparkSession
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor

from sklshap import Explainer

X, y = load_diabetes(return_X_y=True, as_frame=True)
X["sex"] = (X["sex"] > 0).map({False: "first", True: "second"}).astype("category")
X["bmi"] = X["bmi"].mask(X.index % 10 == 0)
explainer = Explainer(HistGradientBoostingRegressor(random_state=0).fit(X, y), X[:100])

os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
local = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as spark:
    rows = spark.createDataFrame(X.astype({"sex": str}).reset_index(names="id")).repartition(6)

    # Each Python worker loads a broadcast once, and so reads the model once.
    shared, dtypes = spark.sparkContext.broadcast(explainer), X.dtypes

    def explain(batches):
        for batch in batches:
            # Spark has neither an index nor categories.
            yield shared.value.to_frame(batch.set_index("id").astype(dtypes)).reset_index()

    schema = spark.createDataFrame(explainer.to_frame(X[:1]).reset_index(names="id")).schema
    found = rows.mapInPandas(explain, schema).toPandas().set_index("id").sort_index()

expected = explainer(X)
gap = np.abs(found.to_numpy() - np.c_[expected.values, expected.base_values]).max()
print(f"{len(found)} rows; the largest gap from the values of one process is {gap:.1e}")
assert gap < 1e-9
