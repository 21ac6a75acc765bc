"""Vectors for a file or folder of any size, in flat memory."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from twoview.data.items import Items
from twoview.data.reading import read_parts, read_with
from twoview.data.writing import Part
from twoview.model.core import Model
from twoview.options import Reading


def embed_file(
    model: Model, source: Any, how: Reading, embedding: str | None, side: int
) -> Iterator[Part]:
    how, ids = replace(how, usual_id=model.roles.get("id")), deque[str]()
    # A window may span two parts of a file, and a second file is joined as a whole.
    whole = model.options["window"] or how.pair is not None

    def parts() -> Iterator[Items]:
        for part in [read_with(source, how)] if whole else read_parts(source, how):
            part = model.shaped(part, side)
            ids.extend(part.ids)
            yield part.sides[-1 if side else 0]

    def work(prepared: Any, rows: Any) -> Any:
        return model.of_rows(
            embedding or model.embedding, prepared, rows, side, model.options["dim"]
        )

    for vectors in model.stream(parts(), side, work):
        yield [ids.popleft() for _ in range(len(vectors))], vectors
