"""Finding the columns of a table that hold text or pictures."""

from twoview.data import cells
from twoview.data.items import Items


def meanings(items: Items) -> dict[str, str]:
    table = items.sample(20_000).values
    return {name: cells.meaning(table[name], name, items.chosen) for name in table.column_names}


def meaning_columns(items: Items, meaning: str) -> tuple[list[str], list[str]]:
    """The columns with this meaning, and the other columns that could be learned from."""
    if items.form != "table":
        return [], []
    found = meanings(items.sample(2000))
    others = [name for name in found if found[name] not in (meaning, "id", "empty")]
    return [name for name in found if found[name] == meaning], others
