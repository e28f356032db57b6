"""The one place that knows arrays, data frames and sparse matrices.

Every function returns the kind of table that it was given and leaves its input unchanged.
A single column always travels as a pandas Series with a default index.
"""

from sklshap._tables.columns import (
    append_columns,
    as_numbers,
    category_positions,
    get_column,
    is_categorical,
    label_columns,
    numeric_view,
    set_columns,
    take_columns,
    to_pandas,
)
from sklshap._tables.kinds import (
    Table,
    align_columns,
    as_table,
    column_names,
    copy_table,
    feature_labels,
    is_frame,
)
from sklshap._tables.rows import (
    cells_differ,
    convert_like,
    mix_rows,
    rows_with_gaps,
    stack_rows,
    take_cells,
    take_rows,
)

__all__ = [
    "Table",
    "align_columns",
    "append_columns",
    "as_numbers",
    "as_table",
    "category_positions",
    "cells_differ",
    "column_names",
    "convert_like",
    "copy_table",
    "feature_labels",
    "get_column",
    "is_categorical",
    "is_frame",
    "label_columns",
    "mix_rows",
    "numeric_view",
    "rows_with_gaps",
    "set_columns",
    "stack_rows",
    "take_cells",
    "take_columns",
    "take_rows",
    "to_pandas",
]
