"""Texts to counts of words, and words to their subwords."""

import unicodedata
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from scipy.sparse import csr_array

from twoview.aliases import Floats

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"(?V1)([{_UNSPACED}]+)|([\w--[{_UNSPACED}]]{{1,40}}|\p{{So}})")
# For keeping or dropping words while the text stays readable.
PIECE = regex.compile(rf"[{_UNSPACED}]{{1,4}}\s*|[^\s{_UNSPACED}]+\s*")
GRAM_LENGTHS = (3, 4, 5)


def words_of(text: str) -> list[str]:
    """Scripts without spaces give their characters and each neighbouring two."""
    if text.isascii() and text.isalnum() and len(text) <= 40:
        return [text.lower()]
    found: list[str] = []
    for unspaced, word in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [*unspaced, *map("".join, pairwise(unspaced))]
    return found


def grams(word: str) -> Iterator[str]:
    marked = f"<{word}>"
    for length in GRAM_LENGTHS:
        for start in range(len(marked) - length + 1 if length < len(marked) else 0):
            yield marked[start : start + length]


def incidence(lists: list[list[int]], width: int) -> csr_array:
    """Row i counts the numbers in `lists[i]`."""
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    columns = np.fromiter((at for row in lists for at in row), np.int32, starts[-1])
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(lists), width))


def count_words(texts: pa.Array) -> tuple[csr_array, list[str]]:
    """A (texts, words) matrix of counts, and the words. Only distinct tokens reach Python."""
    split = pc.utf8_split_whitespace(texts)
    tokens = split.flatten().dictionary_encode()
    position: dict[str, int] = {}
    inside = [
        [position.setdefault(word, len(position)) for word in words_of(token)]
        for token in tokens.dictionary.to_pylist()
    ]
    starts = np.concatenate([[0], np.cumsum(pc.list_value_length(split))]).astype(np.int32)
    columns = tokens.indices.to_numpy(zero_copy_only=False, writable=True)
    by_token = csr_array(
        (np.ones(len(columns), np.float32), columns, starts), (len(texts), len(inside))
    )
    return by_token @ incidence(inside, len(position)), list(position)


def subwords(
    words: list[str], word_rows: Mapping[str, int], gram_rows: Mapping[str, int]
) -> csr_array:
    """A (words, table rows) matrix: each word's own row, and those of its known n-grams."""
    width = len(word_rows) + len(gram_rows)
    own = incidence([[word_rows[word]] if word in word_rows else [] for word in words], width)
    if not gram_rows:
        return own
    found = incidence(
        [[at for at in map(gram_rows.get, grams(word)) if at] for word in words], width
    )
    lengths = np.diff(found.indptr)
    found.data /= np.repeat(np.sqrt(lengths), lengths)
    return own + found


def spellings(texts: pa.Array, width: int = 128) -> Floats:
    """Unit vectors of hashed runs of four bytes, whatever the case, spacing and punctuation."""
    folded = pc.utf8_lower(pc.utf8_normalize(pc.utf8_slice_codeunits(texts, 0, 2000), "NFKC"))
    bare = pc.replace_substring_regex(folded, r"[\pP\pZ\pC\p{Sk}\p{Sm}\p{Sc}]+", "")
    padded = [b"   " + text + b"   " for text in bare.cast(pa.large_binary()).to_pylist()]
    owners = np.repeat(np.arange(len(padded)), [*map(len, padded)])
    content = b"".join(padded) + b"   "
    runs = np.ndarray(len(owners), "<u4", content, strides=(1,))
    mixed = (runs * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int64)
    signs = (mixed & 1) * 2.0 - 1
    found = np.bincount(owners * width + (mixed >> 1) % width, signs, len(padded) * width)
    found = found.reshape(-1, width).astype(np.float32)
    return np.asarray(found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1))
