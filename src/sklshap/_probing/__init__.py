"""From a model and a table to a verdict on each column.

In the order that data flows:

- `training` validates the data, and `models`, `fit_params` and `splits` prepare the fits.
- `probes` makes the probe columns; `wrapping`, `carrier` and `column_settings` get them
  through to the final model.
- `crossfit` fits and explains each fold.
- `links`, `sample` and `scores` set the values beside the target, and `evidence` and
  `redundancy` test them.
- `verdicts`, `guard` and `rules` decide.
"""
