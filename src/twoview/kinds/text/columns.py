"""The text of each item."""

import pyarrow as pa
import pyarrow.compute as pc

from twoview.data import cells
from twoview.data.columns import meaning_columns
from twoview.data.folders import MAX_TEXT_LENGTH
from twoview.data.items import Items, find_columns
from twoview.errors import InputError


def texts_of(items: Items, columns: list[str]) -> pa.Array:
    """One string for each item."""
    if items.form == "texts":
        parts = [items.values]
    elif items.form == "table":
        present = items.values.column_names
        if not columns or (len(present) == 1 and len(columns) == 1 and items.chosen):
            columns = text_columns(items)
        parts = [cells.strings(items.values[name], name) for name in find_columns(present, columns)]
    else:
        raise InputError(f"Expected texts, not {items.form}: give a list of strings or a table.")
    space = pa.scalar(" ", pa.large_string())
    joined = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, space))
    lengths = pc.utf8_length(joined).to_numpy()
    if lengths.max() > MAX_TEXT_LENGTH:
        raise InputError(
            f"Text {items.first_row + lengths.argmax() + 1:,} is longer than "
            f"{MAX_TEXT_LENGTH:,} characters: split it."
        )
    return joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined


def text_columns(items: Items) -> list[str]:
    if items.form != "table":
        return []
    texts, others = meaning_columns(items, "text")
    return items.values.column_names if items.chosen else texts or others
