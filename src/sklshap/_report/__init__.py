"""From a model to a report that can be handed over.

In the order that data flows:

- `seeds` fits the probed estimator several times; `variants` fits the bare model on fewer rows or
  columns, and `scoring` and `ranking` compare the outcomes.
- `checks` holds one module for each question, and `conclusions` says what can be reported.
- `pictures` draws the results and `page` fills the template. Only these two need the
  ``report`` extra, and they are imported on first use.
"""

from sklshap._report.report import ImportanceReport

__all__ = ["ImportanceReport"]
