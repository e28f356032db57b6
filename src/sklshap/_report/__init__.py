"""From a model to a report that can be handed over.

In the order that data flows:

- `seeds` fits the probed estimator several times. `bench` holds the rows to score on, `variants`
  adds refits on fewer rows or columns, and `scoring` and `ranking` compare the outcomes.
- `checks` holds one module for each question, and `conclusions` says what can be reported.
- `effects` and `interactions` say how those features act, and `provenance` in what units and
  under which settings. `lookups` bins a column, for the effects and the leakage check.
- `pictures` draws the results and `page` fills the template. Only these two need the
  ``report`` extra, and they are imported on first use.
"""

from sklshap._report.report import ImportanceReport

__all__ = ["ImportanceReport"]
