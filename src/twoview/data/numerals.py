"""Numbers as people type them."""

import math
import re
from collections.abc import Iterable

MISSING = frozenset(
    {"", "-", "--", "—", "–", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>"}
    | {"missing", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\\n"}
    | {"inf", "-inf", "+inf", "infinity", "-infinity"}
)
_DECORATION = re.compile(r"[\s$€£¥₹]|(?<=\d)['’](?=\d{3})|^'|\b(?:usd|eur|gbp|chf)\b")
_SHAPES = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{2}})*(?:[{other}]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def number(text: str, mark: str = ".") -> float:
    """The value with this decimal mark, or NaN. Takes currency signs, % and (negatives)."""
    if len(text) > 40:
        return math.nan
    text = _DECORATION.sub("", text.lower()).replace("−", "-")
    if text[:1] == "(" and text[-1:] == ")":
        text = "-" + text[1:-1]
    elif text[-1:] == "-":
        text = "-" + text[:-1]
    digits = text.removesuffix("%")
    if not _SHAPES[mark].fullmatch(digits):
        return math.nan
    value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    return value if digits == text else value / 100


def marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    return [mark for mark in ".," if not math.isnan(number(text, mark))]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells insist on, if any does."""
    votes = [found[0] for cell in cells if len(found := marks(cell)) == 1]
    return max(".,", key=votes.count) if votes else None
