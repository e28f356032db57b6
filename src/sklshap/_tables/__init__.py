"""The one place that knows arrays, data frames and sparse matrices.

Every function returns the kind of table that it was given and leaves its input unchanged.
A single column always travels as a pandas Series with a default index.
"""

from sklshap._tables.association import associations
from sklshap._tables.columns import (
    append_columns,
    as_numbers,
    categorical_mask,
    category_positions,
    column_moments,
    dtype_kinds,
    get_column,
    is_categorical,
    label_codes,
    numeric_view,
    set_columns,
    take_columns,
    to_pandas,
)
from sklshap._tables.conversion import (
    cast_like,
    convert_like,
    is_like,
    stack_rows,
    storage,
    type_empty_columns,
    unlike_columns,
)
from sklshap._tables.finder import ColumnFinder
from sklshap._tables.form import Form, Reading, form_of
from sklshap._tables.kinds import (
    Table,
    align_columns,
    as_table,
    column_names,
    copy_table,
    feature_names,
    is_frame,
)
from sklshap._tables.players import Players, find_players
from sklshap._tables.rows import (
    cells_differ,
    comparable,
    mix_rows,
    rows_with_gaps,
    take_cells,
    take_rows,
)
